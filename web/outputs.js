// Two ways to play chunks back to back. Each counts samples `written` and `played` and the `gaps`
// that were heard, and calls `ondry` when it has played all that it was given.

class WorkletOutput {
  written = 0;
  played = 0;
  gaps = 0;
  ondry = () => {};
  #node;

  constructor(context) {
    this.#node = new AudioWorkletNode(context, "queue", {
      numberOfInputs: 0,
      outputChannelCount: [1],
    });
    this.#node.port.onmessage = ({ data }) => {
      Object.assign(this, data);
      if (this.played === this.written) this.ondry();
    };
    this.#node.connect(context.destination);
  }

  write(samples) {
    this.written += samples.length;
    this.#node.port.postMessage(samples, [samples.buffer]);
  }

  close() {
    this.#node.disconnect();
    this.#node.port.onmessage = null;
    this.#node.port.postMessage(null);
  }
}

// Time for the audio thread to learn of a source. One that it hears of late overlaps the next.
const LEAD_SECONDS = 0.06;

/** For pages without worklets, as over plain HTTP: starts each chunk on an exact sample. */
class ScheduledOutput {
  written = 0;
  gaps = 0;
  ondry = () => {};
  #context;
  #bus;
  #sources = new Set();
  #end = 0; // the context's frame at which all that was written has played
  #before = 0; // samples written before the last gap

  constructor(context) {
    this.#context = context;
    this.#bus = new GainNode(context);
    this.#bus.connect(context.destination);
  }

  get played() {
    return Math.max(this.#before, this.written - Math.max(0, this.#end - this.#now));
  }

  get #now() {
    return Math.round(this.#context.currentTime * this.#context.sampleRate);
  }

  write(samples) {
    const { sampleRate } = this.#context;
    if (this.#end <= this.#now) {
      if (this.written) this.gaps += 1;
      this.#before = this.written;
      this.#end = this.#now + Math.round(LEAD_SECONDS * sampleRate);
    }
    const buffer = new AudioBuffer({ length: samples.length, sampleRate });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.onended = () => {
      source.disconnect();
      if (this.#sources.delete(source) && !this.#sources.size) this.ondry();
    };
    source.connect(this.#bus);
    source.start(this.#end / sampleRate);
    this.#sources.add(source);
    this.#end += samples.length;
    this.written += samples.length;
  }

  close() {
    this.#bus.disconnect();
    for (const source of this.#sources) source.stop();
    this.#sources.clear();
  }
}

/** Resolves with the best kind of output that `context` can have. */
export async function chooseOutput(context) {
  try {
    await context.audioWorklet.addModule(new URL("worklet.js", import.meta.url));
    return WorkletOutput;
  } catch {
    return ScheduledOutput;
  }
}
