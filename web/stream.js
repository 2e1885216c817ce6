// One utterance over /v1/stream.

// A connection can die without closing, and a page cannot ping. So after a silence the server is
// sent a `configure` that changes nothing, which it answers however busy its model is.
const QUIET_MS = 3000;
const ANSWER_MS = 5000;
const CONNECT_MS = 10_000;

const failure = (code, message) => Object.assign(new Error(message), { code });

export const unreachable = () =>
  failure("unreachable", "Cannot reach the server. Check that it is running, then try again.");

const lost = () => failure("connection_lost", "The connection to the server was lost.");

/**
 * Speak `text`, and call `listener(type, detail)` with each message, or with "audio" and its samples.
 * Resolves with the `done` message. Aborting `signal` hangs up, which stops the server's work.
 */
export function streamSpeech(url, text, listener, signal) {
  signal.throwIfAborted();
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  const isOpen = () => socket.readyState === WebSocket.OPEN;
  const send = (message) => isOpen() && socket.send(JSON.stringify(message));
  let watchdog;

  async function feed() {
    // A server that is stopping must not close while the first fragment is awaited.
    if (typeof text !== "string") send({ type: "text", text: "" });
    for await (const fragment of typeof text === "string" ? [text] : text) {
      if (!isOpen()) return;
      send({ type: "text", text: fragment });
    }
    send({ type: "end" });
  }

  function hangUp() {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    // Closing during the handshake would be logged as an error.
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  }

  return new Promise((resolve, reject) => {
    let greeted = false;

    function heard() {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => {
        send({ type: "configure" });
        watchdog = setTimeout(() => reject(lost()), ANSWER_MS);
      }, QUIET_MS);
    }

    function take(message) {
      // If the voice has been deleted since, the answer to `configure` is a harmless error.
      const isAnswer = greeted && message.code === "unknown_voice" && !message.ends_utterance;
      if (isAnswer || message.type === "configured") return;
      if (message.type === "error") {
        return reject(Object.assign(failure(message.code, message.message), { detail: message }));
      }
      listener(message.type, message);
      if (message.type === "done") resolve(message);
      if (message.type === "ready") {
        greeted = true;
        feed().catch(reject);
      }
    }

    watchdog = setTimeout(() => reject(unreachable()), CONNECT_MS);
    // `ready` has no deadline, since a cloned voice may first have to be encoded.
    socket.onopen = () => greeted || clearTimeout(watchdog);
    socket.onmessage = ({ data }) => {
      heard();
      if (data instanceof ArrayBuffer) listener("audio", new Int16Array(data));
      else take(JSON.parse(data));
    };
    socket.onclose = () => reject(greeted ? lost() : unreachable());
    signal.addEventListener("abort", () => reject(signal.reason));
  }).finally(hangUp);
}
