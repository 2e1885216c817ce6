// The server's routes. URLs are relative to the page, so a proxy may put it under any prefix.

import { ANSWER_MS, QUIET_MS, unanswered, unreachable } from "./connection.js";

const LONGEST_WAIT_MS = 120_000;

/** Fires "unauthorized" when the server wants a key that the page does not have. */
export const access = new EventTarget();

let key = "";

export const currentKey = () => key;

export function useKey(value) {
  key = value;
}

/** Turn the server's error object into an Error whose message reads as a sentence. */
export function refusal({ code, message }) {
  if (code !== "unauthorized") {
    return Object.assign(new Error(`The server says: ${message}`), { code });
  }
  access.dispatchEvent(new Event("unauthorized"));
  return new Error(key ? "The server refused that API key." : "This server needs an API key.");
}

/**
 * Cloning and comparing may rightly take a while, so a request that is slow is not given up at once.
 * Its `signal` aborts if the server also stops answering /health, or at the longest wait.
 */
function watchServer() {
  const waiting = new AbortController();
  const giveUp = () => waiting.abort();
  const deadline = setTimeout(giveUp, LONGEST_WAIT_MS);
  let timer = setTimeout(probe, QUIET_MS);

  async function probe() {
    timer = setTimeout(giveUp, ANSWER_MS);
    await fetch("health", { signal: waiting.signal, cache: "no-store" }).catch(() => {});
    clearTimeout(timer);
    if (!waiting.signal.aborted) timer = setTimeout(probe, QUIET_MS);
  }

  function stop() {
    [deadline, timer].forEach(clearTimeout);
    waiting.abort();
  }

  return { signal: waiting.signal, stop };
}

async function request(route, { headers, ...init } = {}) {
  const { signal, stop } = watchServer();
  let response, body;
  try {
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    response = await fetch(route, { ...init, signal, headers: { ...headers, ...authorization } });
    body = await response.json().catch(() => signal.throwIfAborted());
  } catch {
    throw signal.aborted ? unanswered() : unreachable();
  } finally {
    stop();
  }
  if (response.ok && (body || response.status === 204)) return body;
  throw refusal(body?.message ? body : { message: `HTTP ${response.status}` });
}

export const listSchemas = async () => (await request("openapi.json")).components.schemas;

export const listVoices = () => request("v1/voices");

export const addVoice = (form) => request("v1/voices", { method: "POST", body: form });

export const deleteVoice = (id) =>
  request(`v1/voices/${encodeURIComponent(id)}`, { method: "DELETE" });

export const compare = (fields) =>
  request("v1/compare", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  });
