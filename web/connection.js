// A websocket to /v1/stream, read one message at a time, that notices when the server is gone.

const CONNECT_MS = 10_000;
// A cloned voice may have to be encoded before the server says `ready`.
const READY_MS = 30_000;
// A connection can die without closing, and a page cannot ping. So after a silence the server is
// sent a `configure` that changes nothing, which it answers however busy its model is.
export const QUIET_MS = 3000;
export const ANSWER_MS = 5000;
const MOST_UNREAD = 16;

export class LegatoError extends Error {
  name = "LegatoError";

  constructor(code, message, { detail, cause } = {}) {
    super(message, cause && { cause });
    this.code = code;
    this.detail = detail;
  }
}

export function unreachable(cause) {
  const advice = "Check that it is running, then try again.";
  return new LegatoError("unreachable", `Cannot reach the server. ${advice}`, { cause });
}

export const unanswered = () =>
  new LegatoError("unreachable", "The server did not answer in time. Try again.");

const lost = () => new LegatoError("connection_lost", "The connection to the server was lost.");

export class Connection {
  #socket;
  #unread = [];
  #failure; // { reason }, which is thrown once all that came before it has been read
  #greeted = false;
  #watchdog;
  #wake = () => {};

  constructor(socket) {
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    let cause;
    socket.onerror = ({ error }) => (cause = error);
    socket.onopen = () => this.#wake();
    socket.onmessage = ({ data }) => this.#take(data);
    socket.onclose = () => this.#fail(this.#greeted ? lost() : unreachable(cause));
  }

  get isOpen() {
    return this.#socket.readyState === this.#socket.OPEN;
  }

  send(message) {
    if (this.isOpen) this.#socket.send(JSON.stringify(message));
  }

  /** Resolves with the server's next message. An `error` is thrown instead. */
  async receive() {
    while (!this.#unread.length) {
      if (this.#failure) throw this.#failure.reason;
      this.#socket.resume?.();
      this.#watch();
      await new Promise((resolve) => (this.#wake = resolve));
      clearTimeout(this.#watchdog);
    }
    return this.#unread.shift();
  }

  /** Hang up, which ends the server's work. Unread messages are dropped for `reason`. */
  close(reason) {
    const socket = this.#socket;
    this.#unread = [];
    this.#failure = { reason };
    this.#wake();
    socket.onmessage = socket.onclose = null;
    // A browser logs an error for a socket that is closed during its handshake.
    if (socket.readyState === socket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
    // Node would otherwise stay alive until the server had answered.
    socket.terminate?.();
  }

  #watch() {
    const after = (ms, act) => (this.#watchdog = setTimeout(act, ms));
    if (this.#greeted) {
      after(QUIET_MS, () => {
        this.send({ type: "configure" });
        after(ANSWER_MS, () => this.#fail(lost()));
      });
    } else if (this.isOpen) after(READY_MS, () => this.#fail(unanswered()));
    else after(CONNECT_MS, () => this.#fail(unreachable()));
  }

  #take(data) {
    if (this.#failure) return;
    const message =
      typeof data === "string" ? JSON.parse(data) : { type: "audio", data: new Uint8Array(data) };
    const { type, code } = message;
    // If the voice has been deleted since, the answer to `configure` is a harmless error.
    const isAnswer =
      type === "configured" || (this.#greeted && code === "unknown_voice" && !message.ends_utterance);
    if (isAnswer) return this.#wake();
    if (type === "error") {
      return this.#fail(new LegatoError(code, message.message, { detail: message }));
    }
    this.#greeted ||= type === "ready";
    // Node can stop reading, which pauses generation. A browser cannot.
    if (this.#unread.push(message) >= MOST_UNREAD) this.#socket.pause?.();
    this.#wake();
  }

  #fail(reason) {
    this.#failure ??= { reason };
    this.#wake();
  }
}
