"""The page's files and the comparison behind it."""

import base64
import io
import json
import socket
import time

import httpx
import numpy as np
import pytest
import soundfile
from serving import running
from tone import ToneModel, tone_service

from legato.session.diagnostics.compare import MAX_CHARS
from legato.stream_server.config import ServerConfig

KEY = {"authorization": "Bearer key"}


@pytest.fixture(scope="module")
def service():
    with tone_service(ToneModel(), max_streams=1) as service:
        yield service


@pytest.fixture(scope="module")
def http(service):
    with (
        running(service, ServerConfig(api_key="key")) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        yield http


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_files_are_public_and_the_comparison_is_not(http):
    page = http.get("/")
    assert page.headers["content-type"].startswith("text/html")
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    script = http.get("/static/main.js")
    assert script.headers["content-type"].startswith("text/javascript")
    again = http.get("/static/main.js", headers={"if-none-match": script.headers["etag"]})
    assert again.status_code == 304
    assert http.get("/static/missing.js").status_code == 404
    assert http.post("/v1/compare", json={"text": "Hi."}).status_code == 401


@pytest.mark.parametrize("decoder", ["window", "ring"])
def test_only_the_usual_decode_of_a_real_voice_has_an_error(piper_url, piper_model, decoder):
    body = {"text": "Hello there. How are you?", "decoder": decoder, "seed": 1}
    result = httpx.post(f"{piper_url}/v1/compare", json=body, timeout=60, trust_env=False).json()
    usual, exact = (
        soundfile.read(io.BytesIO(base64.b64decode(result[way]["wav"])))[0]
        for way in ("usual", "exact")
    )
    assert (
        len(usual) == len(exact) == round(result["seconds"] * piper_model.description.sample_rate)
    )
    assert result["exact"]["peak_error"] <= (0 if piper_model.decoder.backend.exact else 1e-5)
    heard = np.abs(usual - exact).max() / np.abs(exact).max()
    assert result["usual"]["peak_error"] == pytest.approx(heard, rel=0.02)
    assert max(result["usual"]["errors"]) == pytest.approx(heard, rel=0.02)
    assert heard > 0.05


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 400, '"text" is missing'),
        ({"text": " "}, 400, "nothing to say"),
        ({"text": "Hi.", "decoder": "other"}, 400, "decoder"),
        ({"text": "Hi.", "voice": "nobody"}, 404, "voice"),
        ({"text": "a" * (MAX_CHARS + 1)}, 413, "characters"),
        ({"text": "forever"}, 413, "lasts up to"),
        ({"text": "explode"}, 500, ""),
    ],
)
def test_a_refused_comparison_leaves_room_for_the_next(http, body, status, words):
    response = http.post("/v1/compare", json=body, headers=KEY)
    assert response.status_code == status
    assert words in response.json()["message"]
    assert http.post("/v1/compare", json={"text": "Hi."}, headers=KEY).status_code == 200


def test_a_comparison_takes_a_streams_place_until_its_caller_leaves(http, service):
    model, body = service.engine.models[0], json.dumps({"text": "Hello there."})
    model.running.clear()
    try:
        with socket.create_connection((http.base_url.host, http.base_url.port)) as caller:
            head = "POST /v1/compare HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer key"
            caller.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            until(lambda: service.active == 1)
            assert http.post("/v1/compare", json={"text": "Hi."}, headers=KEY).status_code == 503
            speech = {"input": "Hi.", "model": "tts-1", "voice": "tone"}
            assert http.post("/v1/audio/speech", json=speech, headers=KEY).status_code == 503
        until(lambda: service.active == 0)
    finally:
        model.running.set()
    assert http.post("/v1/compare", json={"text": "Hi."}, headers=KEY).status_code == 200
