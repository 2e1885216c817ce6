// Streams speech from a Legato server, with no audio device. It is public: see docs/javascript.md.

import { Connection } from "./connection.js";
import { wavFile } from "./wav.js";

export { LegatoError } from "./connection.js";

// The server limits a message's size, and how much text may wait to be spoken.
const FRAGMENT = /[^]{1,2000}/gu;
const MOST_UNSPOKEN = 32_768;

// The folder above /static. Bundlers would take `new URL("..", import.meta.url)` for a file.
const OWN_SERVER = import.meta.url.replace(/[^/]*\/[^/]*$/, "");

export class Client {
  #url;
  #token;
  #options;

  constructor({ url = OWN_SERVER, token, ...options } = {}) {
    const base = new URL(String(url).replace(/\/?$/, "/"), globalThis.location?.href);
    this.#url = new URL("v1/stream", base);
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    this.#token = typeof token === "function" ? token : () => token;
    this.#options = options;
  }

  async *speak(text, { signal, ...options } = {}) {
    const url = new URL(this.#url);
    url.search = toQuery({ ...this.#options, ...options });
    const token = await this.#token();
    signal?.throwIfAborted();
    const connection = new Connection(this.openSocket(url, token));
    const feeder = new Feeder(connection);
    const abort = () => connection.close(signal.reason);
    signal?.addEventListener("abort", abort);
    try {
      let message;
      do {
        message = await connection.receive();
        if (message.type === "ready") feeder.feed(text).catch((error) => connection.close(error));
        if (message.type === "segment") feeder.spoke(message.text);
        yield message;
      } while (message.type !== "done");
    } finally {
      signal?.removeEventListener("abort", abort);
      connection.close();
      feeder.stop();
    }
  }

  async wav(text, options = {}) {
    const chunks = [];
    let sampleRate;
    for await (const message of this.speak(text, { ...options, encoding: "pcm_s16le" })) {
      if (message.type === "ready") sampleRate = message.sample_rate;
      if (message.type === "audio") chunks.push(message.data);
    }
    return wavFile(chunks, sampleRate);
  }

  /** A browser cannot put a header on a websocket, so the token goes in the query. */
  openSocket(url, token) {
    if (token) url.searchParams.set("api_key", token);
    return new WebSocket(url);
  }
}

function toQuery(options) {
  const write = (value) =>
    typeof value === "object" && !Array.isArray(value) ? JSON.stringify(value) : String(value);
  const given = Object.entries(options).filter(([, value]) => value != null);
  return new URLSearchParams(given.map(([name, value]) => [name, write(value)]));
}

/** Sends one utterance's text, no further ahead of its speech than the server allows. */
class Feeder {
  #connection;
  #unspoken = 0;
  #stopped = false;
  #wake = () => {};

  constructor(connection) {
    this.#connection = connection;
  }

  async feed(text) {
    const isWhole = typeof text === "string";
    // A server that is stopping must not close while the first fragment is awaited.
    if (!isWhole) this.#connection.send({ type: "text", text: "" });
    for await (const given of isWhole ? [text] : text) {
      if (typeof given !== "string") throw new TypeError("The text must be made of strings.");
      for (const fragment of given.match(FRAGMENT) ?? []) {
        while (this.#unspoken > MOST_UNSPOKEN && !this.#stopped) {
          await new Promise((resolve) => (this.#wake = resolve));
        }
        this.#unspoken += fragment.length;
        this.#connection.send({ type: "text", text: fragment });
      }
      if (this.#stopped) return;
    }
    this.#connection.send({ type: "end" });
  }

  spoke(text) {
    this.#unspoken -= text.length;
    this.#wake();
  }

  stop() {
    this.#stopped = true;
    this.#wake();
  }
}
