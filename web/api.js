// The server's routes. URLs are relative to the page, so a proxy may put it under any prefix.

import { unreachable } from "./stream.js";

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

async function request(route, { headers, ...init } = {}) {
  let response;
  try {
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    response = await fetch(route, { ...init, headers: { ...headers, ...authorization } });
  } catch {
    throw unreachable();
  }
  const body = await response.json().catch(() => null);
  if (response.ok && (body || response.status === 204)) return body;
  throw refusal(body?.message ? body : { message: `HTTP ${response.status}` });
}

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
