// One utterance over /v1/stream.

import { openStream, refusal, unreachable } from "./api.js";

/** Cut text about as a language model's tokenizer does: a few letters, led by their space. */
const tokenize = (text) => text.match(/\s*(?:[\p{L}\p{M}]{1,6}|\S)|\s+/gu);

/**
 * Speak `text`, telling `listener` of each `sent`, `segment`, `words` and `audio`.
 * Resolves with the `done` message. Aborting `signal` hangs up, which stops the server's work.
 */
export function streamSpeech({ text, options, tokensPerSecond }, listener, signal) {
  signal.throwIfAborted();
  const socket = openStream({ ...options, encoding: "pcm_s16le" });
  const send = (message) => socket.send(JSON.stringify(message));
  let timer;

  function feed(tokens, start, index = 0) {
    // By the clock, since a background tab's timers fire only once a second.
    const due = () => start + (1000 * index) / tokensPerSecond - performance.now();
    do {
      send({ type: "text", text: tokens[index] });
      listener.sent(tokens[index++]);
    } while (index < tokens.length && due() <= 0);
    if (index < tokens.length) timer = setTimeout(feed, due(), tokens, start, index);
    else send({ type: "end" });
  }

  function hangUp() {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    // Closing during the handshake would be logged as an error.
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  }

  return new Promise((resolve, reject) => {
    let greeted = false;
    const handlers = {
      ready() {
        greeted = true;
        feed(tokensPerSecond ? tokenize(text) : [text], performance.now());
      },
      segment: (message) => listener.segment(message.text),
      words: (message) => listener.words(message.words),
      done: resolve,
      error: (message) => reject(refusal(message)),
    };
    socket.onmessage = ({ data }) => {
      if (data instanceof ArrayBuffer) return listener.audio(new Int16Array(data));
      const message = JSON.parse(data);
      handlers[message.type]?.(message);
    };
    socket.onclose = () =>
      reject(greeted ? new Error("The connection to the server was lost.") : unreachable());
    signal.addEventListener("abort", () => reject(signal.reason));
  }).finally(hangUp);
}
