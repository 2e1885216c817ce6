// The client as Node imports it. `ws` can send a header and stop reading, which WebSocket cannot.

import WebSocket from "ws";

import { Client as BrowserClient } from "./client.js";

export { LegatoError } from "./client.js";

export class Client extends BrowserClient {
  constructor({ url = "http://127.0.0.1:8000", ...rest } = {}) {
    super({ url, ...rest });
  }

  openSocket(url, token) {
    return new WebSocket(url, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  }
}
