/** A WAV file of mono 16-bit `chunks`, which are typed arrays. */
export function wavFile(chunks, sampleRate) {
  const bytes = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const u32 = (...values) => new Uint32Array(values);
  const u16 = (...values) => new Uint16Array(values);
  const [pcmFormat, mono, bytesPerSample] = [1, 1, 2];
  const header = [
    ["RIFF", u32(36 + bytes), "WAVE"],
    ["fmt ", u32(16), u16(pcmFormat, mono)],
    [u32(sampleRate, bytesPerSample * sampleRate), u16(bytesPerSample, 16)],
    ["data", u32(bytes)],
  ];
  return new Blob([...header.flat(), ...chunks], { type: "audio/wav" });
}
