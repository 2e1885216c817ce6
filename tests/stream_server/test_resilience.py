"""Callers and models that misbehave, over real sockets."""

import json
import socket
import struct
import sys
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from calls import (
    LONG_TEXT,
    audio_of,
    first_audio,
    narrow_socket,
    next_error,
    open_socket,
    scrape,
    speech_request,
)
from peers import hear, say, wait_for
from serving import running
from tone import ToneModel, tone_service
from websockets.frames import Frame, Opcode

from legato.stream_server.config import Limits, ServerConfig
from legato.stream_server.host import server


@pytest.fixture(scope="module")
def model():
    return ToneModel(frames_per_step=50)


@pytest.fixture(scope="module")
def service(model):
    with tone_service(model, max_streams=4) as service:
        yield service


@pytest.fixture(scope="module")
def url(service):
    with running(service) as url:
        yield url


@pytest.fixture(autouse=True)
def nothing_is_left_behind(url, service, model):
    yield
    model.running.set()
    wait_for(lambda: not (service.active or model.open_generations or model.open_narrators))
    wait_for(lambda: scrape(url)["legato_connections"] == 0)
    assert audio_of(url, "Still here.")


@contextmanager
def websocket_caller(url, text):
    """A caller that sends text and reads nothing, and then vanishes with a reset."""
    with narrow_socket(url) as sock:
        sock.sendall(
            b"GET /v1/stream HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        assert sock.recv(12) == b"HTTP/1.1 101"
        for message in ({"type": "text", "text": text}, {"type": "end"}):
            sock.sendall(Frame(Opcode.TEXT, json.dumps(message).encode()).serialize(mask=True))
        yield sock
        reset(sock)


@contextmanager
def http_caller(url, text):
    body = json.dumps(speech_request(text)).encode()
    head = f"POST /v1/audio/speech HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    with narrow_socket(url) as sock:
        sock.sendall(f"{head}\r\n\r\n".encode() + body)
        yield sock
        reset(sock)


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def wait_for_a_stall(service, before):
    wait_for(lambda: service.stats.total("audio_seconds") > before)
    made = None
    while made != (made := service.stats.total("audio_seconds")):
        time.sleep(0.2)


callers = pytest.mark.parametrize("caller", [websocket_caller, http_caller])


@callers
def test_a_stalled_reader_holds_a_few_seconds_and_others_go_on(url, service, caller):
    alone = audio_of(url, "Someone else.")
    before = service.stats.total("audio_seconds")
    with caller(url, LONG_TEXT):
        wait_for_a_stall(service, before)
        assert audio_of(url, "Someone else.") == alone
        assert service.active == 1
        assert service.stats.total("audio_seconds") - before < 30


def test_a_slow_reader_loses_nothing(url, service):
    text = LONG_TEXT[:2000]
    whole = audio_of(url, text)
    before = service.stats.total("audio_seconds")
    with open_socket(url, "/v1/stream?seed=1", sock=narrow_socket(url), max_queue=1) as slow:
        say(slow, text)
        wait_for_a_stall(service, before)
        assert service.active == 1
        assert hear(slow).audio == whole


@callers
def test_vanishing_while_the_model_works(url, service, model, caller):
    model.running.clear()
    steps, cancelled = model.steps, service.stats.total("cancelled")
    with caller(url, LONG_TEXT):
        wait_for(lambda: model.steps > steps)
        assert httpx.get(f"{url}/health").status_code == 200
    wait_for(lambda: service.stats.total("cancelled") == cancelled + 1)
    model.running.set()
    wait_for(lambda: not model.open_generations)
    assert model.steps == steps + 1


@callers
def test_vanishing_at_once(url, caller):
    for _ in range(20):
        with caller(url, LONG_TEXT):
            pass


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /v1/stream HTTP/1.1\r\nHost: local",
        b"POST /v1/audio/speech HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
    ],
)
def test_vanishing_before_the_request_is_whole(url, sent):
    with narrow_socket(url) as sock:
        sock.sendall(sent)
        reset(sock)


@pytest.mark.parametrize("stage", ["ready", "text", "audio", "done"])
def test_vanishing_at_each_stage_of_an_utterance(url, service, stage):
    with open_socket(url) as websocket:
        websocket.receive()
        if stage == "text":
            websocket.send(type="text", text="Not a whole sent")
            wait_for(lambda: service.active)
        elif stage != "ready":
            say(websocket, "Hello." if stage == "done" else LONG_TEXT)
            (hear if stage == "done" else first_audio)(websocket)
        websocket.socket.socket.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("word", ["unreadable", "explode", "exhaust"])
def test_a_fault_ends_its_own_stream_alone(url, word):
    alone = audio_of(url, LONG_TEXT[:1000])
    with open_socket(url, "/v1/stream?seed=1") as bystander, open_socket(url) as victim:
        say(bystander, LONG_TEXT[:1000])
        say(victim, f"Now {word}.")
        assert next_error(victim)["code"] == "generation_failed"
        assert hear(bystander).audio == alone
        say(victim, "Again.")
        assert hear(victim).audio
    response = httpx.post(f"{url}/v1/audio/speech", json=speech_request(f"Now {word}."))
    assert response.status_code == 500
    assert httpx.get(f"{url}/health").status_code == 200


def test_a_fault_after_audio_aborts_the_body(url):
    with pytest.raises(httpx.RemoteProtocolError):
        httpx.post(f"{url}/v1/audio/speech", json=speech_request(f"{LONG_TEXT[:1024]} Explode."))


def test_a_generator_that_never_ends_waits_for_its_reader_and_yields_to_cancel(url, service, model):
    alone = audio_of(url, "Then this.")
    before, steps = service.stats.total("audio_seconds"), model.steps
    with open_socket(url, "/v1/stream?seed=1", sock=narrow_socket(url), max_queue=1) as websocket:
        say(websocket, "Hum forever.")
        wait_for_a_stall(service, before)
        assert audio_of(url, "Then this.") == alone
        assert service.stats.total("audio_seconds") - before < 30
        assert model.steps - steps < 100  # of half a second each

        websocket.send(type="cancel")
        websocket.until_type("cancelled")
        say(websocket, "Then this.")
        assert hear(websocket).audio == alone


def test_a_full_server_refuses_with_a_hint(url, service, model):
    model.running.clear()
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(websocket_caller(url, "Hello."))
        wait_for(lambda: service.active == 4)
        response = httpx.post(f"{url}/v1/audio/speech", json=speech_request("Hello."))
        assert response.status_code == 503
        assert int(response.headers["retry-after"]) >= 1


def test_a_dead_engine_fails_health_and_ends_the_server():
    with tone_service() as service, running(service) as url, open_socket(url) as websocket:
        assert httpx.get(f"{url}/health").status_code == 200
        say(websocket, "Fatal.")
        assert next_error(websocket)["code"] == "generation_failed"
        assert not service.healthy
        assert websocket.until_closed()[1] == 1012


def test_a_caller_that_answers_no_pings_is_kept(service, monkeypatch):
    monkeypatch.setattr(server, "_PING_SECONDS", 0.01)
    with running(service) as url, websocket_caller(url, "") as sock:
        heard = b""
        while heard.count(b"\x89\x04") < 30:
            heard += (data := sock.recv(4096))
            assert data


def test_an_idle_socket_is_closed_with_the_reason(service):
    config = ServerConfig(limits=Limits(idle_seconds=0.2))
    with running(service, config) as url, open_socket(url) as websocket:
        assert "0.2 s" in next_error(websocket)["message"]
        assert websocket.until_closed()[0] == []
        assert websocket.socket.close_reason


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux times out unread data")
@callers
def test_a_reader_stalled_past_the_idle_limit_is_dropped(service, caller):
    cancelled = service.stats.total("cancelled")
    config = ServerConfig(limits=Limits(idle_seconds=0.5))
    with running(service, config) as url, caller(url, LONG_TEXT):
        wait_for(lambda: service.stats.total("cancelled") > cancelled)
