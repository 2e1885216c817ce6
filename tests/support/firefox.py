"""Firefox as it is installed, over WebDriver BiDi. Playwright needs a build of its own."""

import itertools
import json
import shutil
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager

from websockets.sync.client import connect

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_PREFERENCES = {
    # A sound card that keeps time and plays nothing.
    "media.cubeb.force_mock_context": True,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    # No name resolves, so Firefox cannot call its maker's services.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


@contextmanager
def firefox(folder):
    """``folder`` takes the profile and the downloads."""
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    (folder / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            address = _soon(lambda: log.read_text().partition("listening on ")[2].split()[:1])[0]
            with connect(f"{address}/session", proxy=None, max_size=None, max_queue=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket):
        self.errors = []  # those that no script caught
        self._socket = socket
        self._numbers = itertools.count()
        self._ask(
            "session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}}
        )
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._context = self._ask("browsingContext.getTree")["contexts"][0]["context"]

    def visit(self, url, width=1200, height=900):
        size = {"width": width, "height": height}
        self._ask("browsingContext.setViewport", context=self._context, viewport=size)
        self._ask("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        """The value, by way of JSON. ``$(selector)`` finds an element."""
        script = f"""(async ($) => JSON.stringify(await ({expression})) ?? "null")(
            (selector) => document.querySelector(selector))"""
        target = {"context": self._context}
        answer = self._ask("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def wait_for(self, expression):
        return _soon(lambda: self.evaluate(expression))

    def click(self, selector):
        """With the pointer, since only a real click lets audio start."""
        self.evaluate(f"$({selector!r}).scrollIntoView({{block: 'center'}})")
        box = self.evaluate(f"$({selector!r}).getBoundingClientRect()")
        middle = {"x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        steps = [{"type": "pointerMove", **middle}, *presses]
        pointer = {"type": "pointer", "id": "mouse", "actions": steps}
        self._ask("input.performActions", context=self._context, actions=[pointer])

    def screenshot(self):
        return b64decode(
            self._ask("browsingContext.captureScreenshot", context=self._context)["data"]
        )

    def _ask(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(60))).get("id") != number:
            if message["params"].get("type") == "javascript":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


def _soon(look):
    deadline = time.monotonic() + 30
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
