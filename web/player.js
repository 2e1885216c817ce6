// Speaks text through a Legato server, in any page. This is the one public module: see docs/page.md.

import { audioIsRunning, createPlayback, device, deviceRate, wakeAudio } from "./playback.js";
import { streamSpeech } from "./stream.js";

/** Plays one utterance at a time. Each of the server's messages is an event, in its `detail`. */
export class Player extends EventTarget {
  #url;
  #token;
  #options;
  #speaking; // the AbortController of the utterance under way
  #playback;

  /**
   * `url` is the server's, by default the one that this module came from. `token` is a string, or a
   * function that is asked for one at each utterance. The rest are options of /v1/stream.
   */
  constructor({ url = new URL("..", import.meta.url), token, ...options } = {}) {
    super();
    this.#url = new URL("v1/stream", new URL(String(url).replace(/\/?$/, "/"), location.href));
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    this.#token = typeof token === "function" ? token : () => token;
    this.#options = options;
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
      const url = await this.#address({ ...this.#options, ...options });
      const playback = (this.#playback = await createPlayback(signal));
      const listener = (type, detail) => {
        if (type === "audio") playback.push(detail);
        this.#tell(type, detail);
      };
      const done = await streamSpeech(url, text, listener, signal);
      await playback.drain();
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

  async #address(options) {
    // A browser cannot put a header on a websocket.
    const api_key = (await this.#token()) || undefined;
    const all = { ...options, sample_rate: this.sampleRate, encoding: "pcm_s16le", api_key };
    const url = new URL(this.#url);
    url.search = new URLSearchParams(Object.entries(all).filter(([, value]) => value != null));
    return url;
  }

  #tell(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
