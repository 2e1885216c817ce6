import json
import select
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import httpx
import pytest
from calls import (
    audio_of,
    flood_with_pings,
    narrow_socket,
    open_socket,
    scrape,
    speech_request,
)
from peers import hear, say, wait_for
from serving import running
from tone import tone_service
from uvicorn.protocols.http.flow_control import FlowControl
from websockets.exceptions import InvalidStatus

from legato.stream_server.config import Limits, ServerConfig
from legato.stream_server.host import http_protocol

LIMITS = Limits(message_bytes=1000, body_bytes=2000, upload_bytes=5000, connections=2)


@pytest.fixture(scope="module")
def service():
    with tone_service(max_streams=8) as service:
        yield service


@pytest.fixture(scope="module")
def shared_url(service):
    with running(service, ServerConfig(limits=LIMITS)) as url:
        yield url


@pytest.fixture
def url(shared_url):
    wait_for(lambda: scrape(shared_url)["legato_connections"] == 0)
    return shared_url


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(2000, 200), (2001, 413), (3_000_000, 413)])
def test_bodies_are_held_to_the_limit(url, chunked, size, status):
    body = json.dumps(speech_request("Hello.")).encode().ljust(size)
    content = (body[i : i + 1500] for i in range(0, size, 1500)) if chunked else body
    response = httpx.post(f"{url}/v1/audio/speech", content=content, timeout=60)
    assert response.status_code == status
    if status == 413:
        assert "2000 bytes" in response.json()["error"]["message"]


def test_uploads_have_a_limit_of_their_own(url):
    assert httpx.post(f"{url}/v1/voices", content=bytes(4000)).status_code == 400
    response = httpx.post(f"{url}/v1/voices", content=bytes(5001))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")
    assert "--max-upload-bytes" in response.text


def test_a_body_that_stops_arriving_is_refused(service):
    config = ServerConfig(limits=Limits(idle_seconds=0.2))
    with running(service, config) as url, narrow_socket(url) as sock:
        sock.sendall(b"POST /tts/bytes HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert sock.recv(12) == b"HTTP/1.1 400"


def test_a_connection_that_never_finishes_its_headers_is_closed(service):
    whole = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    config = ServerConfig(limits=Limits(idle_seconds=1))
    with running(service, config) as url, open_socket(url) as busy:
        silent, partial, reused = sockets = [narrow_socket(url) for _ in range(3)]
        partial.sendall(whole[:-2])
        reused.sendall(whole)
        assert reused.recv(12) == b"HTTP/1.1 200"
        reused.sendall(whole[:-2])
        with silent, partial, reused:

            def all_closed():
                busy.send(type="flush")
                for sock in select.select(sockets, [], [], 0)[0]:
                    if not sock.recv(4096):
                        sockets.remove(sock)
                return not sockets

            wait_for(all_closed)
        say(busy, "Still here.")
        assert hear(busy).audio


def test_a_plain_request_for_a_websocket_is_told_so(url):
    response = httpx.get(f"{url}/v1/stream")
    assert response.status_code == 400
    assert "Upgrade" in response.json()["message"]


def test_a_large_message_is_refused_and_a_huge_one_is_not_even_read(url):
    with open_socket(url) as websocket:
        websocket.receive()
        say(websocket, "a" * 1000)
        assert websocket.receive()["code"] == "too_large"
        websocket.send(type="text", text="a" * 5000)
        assert websocket.until_closed()[1] == 1009


def test_past_the_connection_limit_callers_are_told_to_retry(url):
    with open_socket(url), open_socket(url):
        response = httpx.post(f"{url}/v1/audio/speech", json=speech_request("Hello."))
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        with open_socket(url) as third:
            error = third.receive()
        assert (error["code"], error["retry_after"]) == ("overloaded", 1)
        with pytest.raises(InvalidStatus, match="503"), open_socket(url, "/v1/speak"):
            pass
        assert httpx.get(f"{url}/health").status_code == 200
        assert scrape(url)["legato_connections"] == 2
    wait_for(lambda: scrape(url)["legato_connections"] == 0)
    assert audio_of(url, "Hello.")


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post_in_part(path, length, part):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    return head.encode() + part


def sending(sockets, url, data):
    sock = sockets.enter_context(narrow_socket(url))
    sock.settimeout(60)
    sock.sendall(data)
    return sock


def read_to_the_end(sock):
    data = b""
    with suppress(ConnectionResetError):
        while piece := sock.recv(1 << 16):
            data += piece
    return data


@pytest.fixture
def stalled(monkeypatch):
    """The server's transports on which a reply waits to be read, in the order that they began to.

    Full buffers are not enough: the next request is still worked on, in a place, after they fill.
    """
    found, drain = [], FlowControl.drain

    async def noting(flow):
        if flow._transport not in found:
            found.append(flow._transport)
        await drain(flow)

    monkeypatch.setattr(FlowControl, "drain", noting)
    return found


@pytest.mark.parametrize("path", ["/static/main.js", "/v1/voices"])
def test_replies_that_nobody_reads_hold_no_place(url, stalled, path):
    with ExitStack() as sockets:
        for _ in range(LIMITS.connections):
            sending(sockets, url, get(path) * 1000)
        wait_for(lambda: len(stalled) == LIMITS.connections)
        assert scrape(url)["legato_connections"] == 0
        assert audio_of(url, "Hello.")


def test_a_client_may_pipeline_requests_if_it_reads(url, stalled):
    last = b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    with ExitStack() as sockets:
        sock = sending(sockets, url, get("/static/main.js") * 200 + last)
        wait_for(lambda: stalled)
        assert read_to_the_end(sock).count(b"HTTP/1.1 200") == 201


def test_while_too_many_sockets_pipeline_another_gets_one_reply(service, stalled, monkeypatch):
    monkeypatch.setattr(http_protocol, "_PIPELINING_SOCKETS", 1)
    with running(service) as url, ExitStack() as sockets:
        sending(sockets, url, get("/static/main.js") * 1000)
        wait_for(lambda: stalled)
        replies = read_to_the_end(sending(sockets, url, get("/health") * 5))
        assert replies.count(b"HTTP/1.1 200") == 1
        one_by_one = sending(sockets, url, b"")
        for _ in range(3):
            one_by_one.sendall(get("/health"))
            response = HTTPResponse(one_by_one)
            response.begin()
            assert json.loads(response.read()) == {"status": "ok"}


def test_a_client_that_pipelines_and_never_reads_is_dropped(url, stalled, monkeypatch):
    monkeypatch.setattr(http_protocol, "_PIPELINE_SECONDS", 0.05)
    body = json.dumps(speech_request("Onward rolls the river. " * 50)).encode()
    with ExitStack() as sockets:
        sending(sockets, url, post_in_part("/v1/audio/speech", len(body), body))
        wait_for(lambda: stalled)
        sending(sockets, url, get("/static/main.js") * 1000)
        wait_for(lambda: len(stalled) == 2 and stalled[1].is_closing())
        assert not stalled[0].is_closing(), "a listener may pause"


def test_bodies_that_have_stopped_arriving_hold_no_place(url):
    with ExitStack() as sockets:
        for _ in range(LIMITS.connections + 1):
            sending(sockets, url, post_in_part("/v1/audio/speech", 99, b"{"))
        assert audio_of(url, "Hello.")


def test_when_arriving_bodies_outgrow_their_memory_the_oldest_is_refused(url):
    with ExitStack() as sockets:
        uploads = []
        for _ in range(9):
            uploads.append(sending(sockets, url, post_in_part("/v1/voices", 5000, bytes(4999))))
            scrape(url)  # by when the server has read it
        assert uploads[0].recv(12) == b"HTTP/1.1 503"
        for upload in uploads[1:]:
            upload.sendall(b"\0")
            assert upload.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize("sent", [b"", get("/health"), post_in_part("/tts/bytes", 9, b"{")])
def test_past_the_spare_sockets_the_oldest_that_holds_no_place_is_closed(
    service, monkeypatch, stalled, sent
):
    monkeypatch.setattr(http_protocol, "_SPARE_SOCKETS", 2)
    body = json.dumps(speech_request("Onward rolls the river. " * 50)).encode()
    with running(service, ServerConfig(limits=LIMITS)) as url, ExitStack() as sockets:
        sending(sockets, url, post_in_part("/v1/audio/speech", len(body), body))
        wait_for(lambda: stalled)
        oldest = sending(sockets, url, sent)
        scrape(url)
        for _ in range(3):
            sending(sockets, url, sent)
        read_to_the_end(oldest)
        assert audio_of(url, "Hello.")
        assert not stalled[0].is_closing()


def test_an_unforeseen_fault_is_a_plain_500(url, service, monkeypatch):
    monkeypatch.setattr(service, "voices", lambda: {}["a secret"])
    response = httpx.get(f"{url}/v1/voices")
    assert (response.status_code, response.json()["code"]) == (500, "internal")
    assert "secret" not in response.text


@pytest.mark.parametrize(("sent", "kept"), [("trace-1.a", True), ("a b", False), ("a" * 65, False)])
def test_a_callers_request_id_is_kept_if_it_is_plain(url, sent, kept):
    answered = httpx.get(f"{url}/v1/", headers={"x-request-id": sent}).headers["x-request-id"]
    assert (answered == sent) is kept


def test_websockets_get_an_id_and_no_compression(url):
    with open_socket(url, compression="deflate") as one, open_socket(url) as other:
        assert (
            one.socket.response.headers["x-request-id"]
            != other.socket.response.headers["x-request-id"]
        )
        assert "sec-websocket-extensions" not in one.socket.response.headers


def test_a_websocket_that_floods_pings_and_reads_nothing_is_dropped(url):
    with pytest.raises(ConnectionError):
        flood_with_pings(url)


def test_a_message_may_come_in_any_number_of_fragments(url):
    with open_socket(url) as native:
        native.socket.send(['{"type": "text", ', *[""] * 50, *'"text": "Café."}'])
        native.send(type="end")
        assert hear(native).text == "Café."
