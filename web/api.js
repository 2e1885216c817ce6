// The server's routes. URLs are relative to the page, so a proxy may put it under any prefix.

/** Fires "unauthorized" when the server wants a key that the page does not have. */
export const access = new EventTarget();

let key = "";

export function useKey(value) {
  key = value;
}

/** Turn the server's error object into an Error whose message reads as a sentence. */
export function refusal({ code, message }) {
  if (code !== "unauthorized") return new Error(`The server says: ${message}`);
  access.dispatchEvent(new Event("unauthorized"));
  return new Error(key ? "The server refused that API key." : "This server needs an API key.");
}

export const unreachable = () =>
  new Error("Cannot reach the server. Check that it is running, then try again.");

async function request(route, { headers, ...init } = {}) {
  let response;
  try {
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    response = await fetch(route, { ...init, headers: { ...headers, ...authorization } });
  } catch {
    throw unreachable();
  }
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw refusal(body?.message ? body : { message: `HTTP ${response.status}` });
}

export const listVoices = () => request("v1/voices");

export const addVoice = (form) => request("v1/voices", { method: "POST", body: form });

export const compare = (fields) =>
  request("v1/compare", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  });

export function openStream(options) {
  const url = new URL("v1/stream", document.baseURI);
  url.protocol = url.protocol.replace("http", "ws");
  // A browser cannot put a header on a websocket.
  url.search = new URLSearchParams(key ? { ...options, api_key: key } : options);
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  return socket;
}
