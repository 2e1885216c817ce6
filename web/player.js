// Speaks text through a Legato server, in any page. It is public: see docs/javascript.md.

import { Client, LegatoError } from "./client.js";
import { audioIsRunning, createPlayback, device, deviceRate, wakeAudio } from "./playback.js";

/** Plays one utterance at a time. Each of the server's messages is an event, in its `detail`. */
export class Player extends EventTarget {
  #client;
  #speaking; // the AbortController of the utterance under way
  #playback;

  constructor(options) {
    super();
    this.#client = new Client(options);
  }

  /**
   * Speak a string, or strings as an iterable or a stream gives them. Resolves with the `done`
   * message once all has played, or with null if it was stopped.
   */
  async speak(text, options = {}) {
    this.stop();
    this.resume();
    const speaking = (this.#speaking = new AbortController());
    const { signal } = speaking;
    this.#playback = undefined;
    device.addEventListener("statechange", () => this.#tell("statechange"), { signal });
    try {
      const playback = (this.#playback = await createPlayback(signal));
      const format = { sample_rate: this.sampleRate, encoding: "pcm_s16le" };
      const messages = this.#client.speak(text, { ...options, ...format, signal });
      const done = await this.#play(messages, playback);
      return signal.aborted ? null : done;
    } catch (error) {
      if (signal.aborted) return null;
      throw error;
    } finally {
      speaking.abort();
    }
  }

  /** Fall silent at once, and end the server's work. */
  stop() {
    this.#speaking?.abort();
  }

  /** Browsers start audio only inside a click or a key press. `speak` does this too. */
  resume() {
    wakeAudio();
  }

  get suspended() {
    return !audioIsRunning();
  }

  /** Known once `resume` or `speak` has been called. */
  get sampleRate() {
    return deviceRate();
  }

  get playedSeconds() {
    return this.#playback?.playedSeconds ?? 0;
  }

  get heardSeconds() {
    return this.#playback?.heardSeconds ?? 0;
  }

  get underruns() {
    return this.#playback?.underruns ?? 0;
  }

  /** Resolves with the last message. If the server fails, what had arrived is still played. */
  async #play(messages, playback) {
    let message;
    try {
      for await (message of messages) {
        const pcm = message.type === "audio" && new Int16Array(message.data.buffer);
        if (pcm) playback.push(pcm);
        this.#tell(message.type, pcm || message);
      }
    } catch (error) {
      if (error instanceof LegatoError) {
        this.#tell("error", error);
        await playback.drain();
      }
      throw error;
    }
    await playback.drain();
    return message;
  }

  #tell(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
