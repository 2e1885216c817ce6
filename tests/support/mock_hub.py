"""A Hugging Face hub on loopback, for the real client. Every repository has the same files,
but for those with "gated" or "nothing" in their names.
"""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants

_REQUEST = re.compile(
    r"(?:/api/models)?/[^/]+/[^/]+/(?P<kind>resolve|revision|tree)/(?P<revision>[^/]+)/?(?P<file>.*)"
)


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.branches, self.requests = {}, {}, []
        self.silent_on = None  # requests with this in their path are never answered
        self.closing = threading.Event()

    def push(self, files, branch="main"):
        self.branches[branch] = commit = f"{len(self.commits):040x}"
        self.commits[commit] = files
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append(self.path)
        if hub.silent_on is not None and hub.silent_on in self.path:
            hub.closing.wait()
            return None
        asked = _REQUEST.fullmatch(urlsplit(self.path).path)
        commit = asked and hub.branches.get(asked["revision"], asked["revision"])
        if "gated" in self.path:
            return self._answer(None, "GatedRepo")
        if not asked or "nothing" in self.path:
            return self._answer(None, "RepoNotFound")
        if commit not in hub.commits:
            return self._answer(None, "RevisionNotFound")
        files = hub.commits[commit]
        listing = [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        ]
        content = {
            "resolve": files.get(unquote(asked["file"])),
            "revision": json.dumps({"id": "a/b", "sha": commit}).encode(),
            "tree": json.dumps(listing).encode(),
        }[asked["kind"]]
        return self._answer(content, "EntryNotFound", commit)

    def _answer(self, content, error, commit=""):
        self.send_response(404 if content is None else 200)
        if content is None:
            self.send_header("X-Error-Code", error)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
        self.send_header("Content-Length", len(content or b""))
        self.end_headers()
        return content

    def do_GET(self):
        if content := self.do_HEAD():
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def point_at(monkeypatch, url):
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@contextmanager
def mock_hub(monkeypatch, cache):
    with MockHub() as hub:
        point_at(monkeypatch, hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()
