// The audio of one utterance as it arrived: its samples, its peaks and each chunk's timing.

import { wavFile } from "./wav.js";

const PEAKS_PER_SECOND = 200;

export class Recording {
  /** For each chunk, the `seconds` of audio received once it had come, and `at` what time. */
  arrivals = [];
  peaks = [];
  #chunks = [];
  #samples = 0;

  constructor(sampleRate) {
    this.sampleRate = sampleRate;
  }

  get seconds() {
    return this.#samples / this.sampleRate;
  }

  add(pcm, at) {
    const scale = PEAKS_PER_SECOND / this.sampleRate;
    for (let i = 0; i < pcm.length; i++) {
      const bin = Math.floor((this.#samples + i) * scale);
      this.peaks[bin] = Math.max(this.peaks[bin] ?? 0, Math.abs(pcm[i]) / 32768);
    }
    this.#chunks.push(pcm);
    this.#samples += pcm.length;
    this.arrivals.push({ at, seconds: this.seconds });
  }

  toWav() {
    return wavFile(this.#chunks, this.sampleRate);
  }
}
