"""Somebody else's web site, which holds the key and imports the player as the docs say."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from serving import running

from legato.stream_server.config import ServerConfig

KEY = "the-sites-key"
_PROBE = (Path(__file__).parents[1] / "web" / "probe.js").read_text()
_PAGE = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><button>Read</button>
<script>const settings = { rate: 48000, worklet: true }; PROBE</script>
<script type="module">
  import { Player } from "LEGATO/static/player.js";

  const token = async () => (await (await fetch("/token", { method: "POST" })).json()).token;
  const player = new Player({ token, voice: "tone-2" });
  async function* reply() {
    await probe.tapped;
    yield* ["Hello th", "ere, you."];
  }
  window.words = [];
  player.addEventListener("words", ({ detail }) => words.push(...detail.words.map((w) => w.text)));
  document.querySelector("button").onclick = async () => {
    window.outcome = await player.speak(reply()).catch((error) => error.code);
  };
  Object.assign(window, { Player, player });
</script>"""


@contextmanager
def another_site(service):
    """Yield the site's URL. Legato is on another port, and so of another origin."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self._answer("text/html", _PAGE.replace("PROBE", _PROBE).replace("LEGATO", legato))

        def do_POST(self):
            minted = httpx.post(f"{legato}/v1/tokens", headers={"authorization": f"Bearer {KEY}"})
            self._answer("application/json", minted.text)

        def log_message(self, *_):
            pass

        def _answer(self, kind, text):
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        origin = f"http://127.0.0.1:{site.server_port}"
        with running(service, ServerConfig(api_key=KEY, allowed_origins=(origin,))) as legato:
            threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield origin
            finally:
                site.shutdown()
