// The page's one audio context, and the jitter buffer in front of it. The server is asked for the
// context's own rate, so nothing here resamples.

import { chooseOutput } from "./outputs.js";

const JITTER_MS = 140;
// This much audio on the heels of the first chunk shows that the server is well ahead.
const AHEAD_SECONDS = 0.3;
const HIGHEST_RATE = 48000;

/** Fires "statechange" when the browser starts or suspends audio. */
export const device = new EventTarget();

let context;
let outputKind;

/** Call this inside a click, before any await: Safari lets audio start nowhere else. */
export function wakeAudio() {
  if (!context) {
    context = new AudioContext();
    if (context.sampleRate > HIGHEST_RATE) {
      context.close();
      context = new AudioContext({ sampleRate: HIGHEST_RATE });
    }
    context.onstatechange = () => device.dispatchEvent(new Event("statechange"));
    outputKind = chooseOutput(context);
  }
  context.resume();
}

export const audioIsRunning = () => context?.state === "running";

export const deviceRate = () => context?.sampleRate;

/** Aborting `signal` closes it. */
export async function createPlayback(signal) {
  const Output = await outputKind;
  signal.throwIfAborted();
  const playback = new Playback(new Output(context));
  signal.addEventListener("abort", () => playback.close());
  return playback;
}

/** Plays one utterance. It holds audio back briefly at the start and after running dry. */
class Playback {
  sampleRate = context.sampleRate;
  #output;
  #held = [];
  #timer;
  #flowing = false;
  #drained = () => {};

  constructor(output) {
    this.#output = output;
    output.ondry = () => {
      this.#flowing = false;
      this.#drained();
    };
  }

  get playedSeconds() {
    return this.#output.played / this.sampleRate;
  }

  /** What has left the loudspeaker, which for Bluetooth is well behind what was played. */
  get heardSeconds() {
    return Math.max(0, this.playedSeconds - (context.outputLatency ?? 0));
  }

  get underruns() {
    return this.#output.gaps;
  }

  push(pcm) {
    const samples = new Float32Array(pcm.length);
    for (let i = 0; i < pcm.length; i++) samples[i] = pcm[i] / 32768;
    this.#held.push(samples);
    const ahead = this.#held.slice(1).reduce((sum, chunk) => sum + chunk.length, 0);
    if (this.#flowing || ahead >= AHEAD_SECONDS * this.sampleRate) this.#release();
    else this.#timer ??= setTimeout(() => this.#release(), JITTER_MS);
  }

  /** No more audio will come. Resolves when all of it has played, or on `close`. */
  drain() {
    if (this.#held.length) this.#release();
    return new Promise((resolve) => (this.#flowing ? (this.#drained = resolve) : resolve()));
  }

  /** Fall silent at once. */
  close() {
    clearTimeout(this.#timer);
    this.#held = [];
    this.#flowing = false;
    this.#output.close();
    this.#drained();
  }

  #release() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#flowing = true;
    for (const samples of this.#held.splice(0)) this.#output.write(samples);
  }
}
