"""SIGHUP and ``POST /v1/reload`` on a real server, with workers and without."""

import json
import signal
import socket
import ssl
import sys
from urllib.parse import urlsplit

import httpx
import pytest
import tone_files
import trustme
from calls import audio_of, first_audio, open_socket
from peers import hear, say, wait_for
from processes import launched
from tone_files import write_tone

START, REST = "A call is under way. It", " goes on in SQL."


class Site:
    """A server's folder, and an operator at it."""

    def __init__(self, folder):
        self.folder, self.authority = folder, trustme.CA()
        self.trust = ssl.create_default_context()
        self.authority.configure_trust(self.trust)
        for name in "ab":
            write_tone(folder, name)

    def write(self, model, tables="", **settings):
        settings = {"model": model, "api_key": "old", "tls_cert": "site.pem", **settings}
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if value)
        (self.folder / "legato.toml").write_text("".join(lines) + tables)

    def renew_certificate(self):
        issued = self.authority.issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(self.folder / "site.pem")
        return ssl.PEM_cert_to_DER_cert(issued.cert_chain_pems[0].bytes().decode())

    def served_certificate(self):
        with (
            socket.create_connection(("127.0.0.1", urlsplit(self.server.url).port)) as sock,
            self.trust.wrap_socket(sock, server_hostname="127.0.0.1") as secured,
        ):
            return secured.getpeercert(binary_form=True)

    def ask(self, method, path, key, **more):
        headers = {"authorization": f"Bearer {key}"}
        url = self.server.url + path
        return httpx.request(method, url, headers=headers, verify=self.trust, timeout=60, **more)

    def models(self, key):
        return [model["id"] for model in self.ask("GET", "/v1/models", key).json()["data"]]


@pytest.fixture(params=["0", "2"], ids=["one process", "workers"])
def site(request, tmp_path):
    site = Site(tmp_path)
    site.renew_certificate()
    site.write(["a.tone"], '[alias]\ndesk = "a"')
    flags = "--config", str(tmp_path / "legato.toml"), "--workers", request.param
    with launched(sys.executable, tone_files.__file__, "serve", *flags) as site.server:
        yield site


def test_a_reload_changes_all_or_nothing_and_calls_keep_their_bytes(site):
    url, path = site.server.url, "/v1/stream?seed=1&voice=desk&api_key="
    expected = audio_of(url, START + REST, path + "old", ssl=site.trust)
    token = site.ask("POST", "/v1/tokens", "old").json()["token"]
    assert site.ask("POST", "/v1/reload", token).status_code == 403
    assert site.ask("POST", "/v1/reload", "wrong").status_code == 401

    for model, tables, settings, words in [
        (["b.tone"], "", {"api_kye": "new"}, "line 4: api_kye: there is no such setting"),
        (["b.tone", "gone.tone"], "", {"api_key": "new"}, "line 1: model: gone.tone is not there"),
        (["b.tone"], '[alias]\ndesk = "bb"', {}, "line 5: alias.desk: there is no 'bb' (did you"),
        (["b.tone"], "", {"tls_cert": "b.tone"}, "needs a PEM certificate"),
        (["b.tone"], "", {"api_key": None}, "with no key"),
    ]:
        site.write(model, tables, **settings)
        refusal = site.ask("POST", "/v1/reload", "old")
        assert (refusal.status_code, refusal.json()["code"]) == (400, "bad_config")
        assert words in refusal.json()["message"]
        assert site.models("old") == ["a"]

    with open_socket(url, path + "old", ssl=site.trust) as call:
        call.send(type="text", text=START)
        start = first_audio(call)
        certificate = site.renew_certificate()
        (site.folder / "words.txt").write_text("SQL = sequel")
        changes = {"api_key": "new", "pronunciations": "words.txt", "max_contexts": 2}
        site.write(["b.tone"], '[alias]\ndesk = "b-2"', **changes)
        report = site.ask("POST", "/v1/reload", "old", json={"model": "a.tone"}).json()
        assert report == {
            "added": ["b"],
            "replaced": [],
            "removed": ["a"],
            "needs_restart": ["max_contexts"],
        }
        for _ in range(4):  # Any worker may answer.
            assert site.served_certificate() == certificate
            assert site.models("new") == ["b"]
        for revoked in ("old", token):
            assert site.ask("GET", "/v1/models", revoked).status_code == 401
        assert "freed model=a" not in site.server.log
        say(call, REST)
        assert start + hear(call).audio == expected
        wait_for(lambda: "freed model=a" in site.server.log)
    plain = "/v1/stream?seed=1&voice=b-2&api_key=new"
    said = audio_of(url, "In SQL.", path + "new", ssl=site.trust)
    assert said == audio_of(url, "In sequel.", plain, ssl=site.trust)

    site.write(["b.tone"], '[keys.red]\nkey = "red"', api_key=None)
    assert site.ask("POST", "/v1/reload", "new").status_code == 200
    (site.folder / "legato.toml").write_text("")
    site.server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: site.server.log.count("with no key") == 2)
    statuses = [site.ask("GET", "/v1/models", key).status_code for key in ("red", "new")]
    assert statuses == [200, 401]

    site.write(["b.tone", "a.tone"], api_key="new")
    site.server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded added=a" in site.server.log)
    assert site.models("new") == ["b", "a"]
    assert "Traceback" not in site.server.log
