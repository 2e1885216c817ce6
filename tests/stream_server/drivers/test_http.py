"""Streamed HTTP bodies, on every route that has one."""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple

import httpx
import pytest
from peers import speak, wait_for

from legato.session.frontend.unspoken import MAX_TEXT

TEXT = "Hello there. It costs $18.40 today."


class Route(NamedTuple):
    path: str
    body: dict
    text_field: str
    code: object  # finds the error's code in the vendor's shape

    def request(self, url, text, voice="tone"):
        body = json.dumps({**self.body, "voice": voice, "seed": 1, self.text_field: text})
        return {"method": "POST", "url": url + self.path.format(voice), "content": body}


ROUTES = {
    "openai": Route(
        "/v1/audio/speech", {"response_format": "pcm"}, "input", lambda e: e["error"]["code"]
    ),
    "cartesia": Route("/tts/bytes", {}, "transcript", lambda e: e["error_code"]),
    "deepgram": Route(
        "/v1/speak?model={}&encoding=linear16&container=none&seed=1",
        {},
        "text",
        lambda e: e["err_code"],
    ),
    "elevenlabs": Route(
        "/v1/text-to-speech/{}/stream?output_format=pcm_24000",
        {},
        "text",
        lambda e: e["detail"]["status"],
    ),
}


@pytest.fixture(params=ROUTES)
def route(request):
    return ROUTES[request.param]


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=60, trust_env=False) as client:
        yield client


def test_the_body_is_the_native_audio(http, server, route):
    response = http.request(**route.request(server.url, TEXT))
    assert response.headers["content-type"] == "audio/pcm"
    assert response.content == speak(server.url, TEXT, seed=1).audio


def test_text_with_nothing_to_say_gives_brief_silence(http, server, route):
    response = http.request(**route.request(server.url, " \ud800 "))
    assert (response.status_code, response.content) == (200, bytes(len(response.content)))
    assert response.content


@pytest.mark.parametrize(
    ("text", "voice", "status", "code"),
    [
        (TEXT, "tnoe", 404, "unknown_voice"),
        (None, "tone", 400, "bad_message"),
        (["a list"], "tone", 400, "bad_message"),
        ("a" * (MAX_TEXT + 1), "tone", 413, "too_large"),
        ("a" * 2**20, "tone", 413, "too_large"),
        ("explode", "tone", 500, "generation_failed"),
    ],
    ids=["voice", "no text", "wrong type", "long text", "large body", "engine fault"],
)
def test_an_error_before_audio_has_a_status(http, server, route, text, voice, status, code):
    response = http.request(**route.request(server.url, text, voice))
    assert (response.status_code, route.code(response.json())) == (status, code)


def test_a_full_server_gives_a_retry_hint(http, full, route):
    response = http.request(**route.request(full.url, TEXT))
    assert (response.status_code, route.code(response.json())) == (503, "overloaded")
    assert int(response.headers["retry-after"]) >= 1


def test_a_disconnect_in_mid_body_stops_the_work(http, server, route):
    with http.stream(**route.request(server.url, "forever")) as response:
        chunks = response.iter_bytes()
        assert next(chunks)
        assert server.service.active == 1
    wait_for(lambda: not server.service.active and not server.model.open_generations)


def test_a_disconnect_before_any_audio_stops_the_work(server):
    server.model.running.clear()
    with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/v1/audio/speech", json.dumps({"input": TEXT}))
        wait_for(lambda: server.service.active)
    wait_for(lambda: not server.service.active)


def test_a_reader_that_stalls_loses_its_place(http, server, impatient):
    with http.stream(**ROUTES["openai"].request(impatient, "forever")) as response:
        assert response.status_code == 200
        wait_for(lambda: not server.service.active)


LATE_FAULT = f"{'A sentence that takes a while. ' * 20}Now explode."


def test_a_failure_in_mid_body_cannot_pass_for_the_end(http, server):
    with http.stream(**ROUTES["openai"].request(server.url, LATE_FAULT)) as response:
        assert response.status_code == 200
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()


def test_an_event_stream_explains_its_failure(http, server):
    lines = []
    with (
        http.stream("POST", f"{server.url}/tts/sse", json={"transcript": LATE_FAULT}) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        lines.extend(filter(None, response.iter_lines()))
    assert json.loads(lines[-1].removeprefix("data: "))["error_code"] == "generation_failed"


def test_timed_lines_carry_every_estimated_word(http, cramped):
    url = f"{cramped.url}/v1/text-to-speech/tone/stream/with-timestamps?output_format=pcm_24000"
    lines = map(json.loads, http.post(url, json={"text": TEXT}).text.splitlines())
    said = "".join(
        c for line in lines if line["alignment"] for c in line["alignment"]["characters"]
    )
    assert said.split() == TEXT.split()
