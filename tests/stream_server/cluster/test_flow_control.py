"""Both ends on a real socket, joined as Ray joins them: by queues that have no limit."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from calls import narrow_socket
from peers import wait_for
from threaded import in_thread
from websockets.frames import Frame, Opcode

from legato.stream_server.cluster.flow_control import WINDOW_BYTES, ProxyEnd, ReplicaEnd

PIECE, PIECES = bytes(16_000), 500


class Relay:
    def __init__(self, replica):
        self.received = self.most_queued = 0
        self._replica = replica

    async def __call__(self, scope, receive, send):
        inbox, outbox = asyncio.Queue(), asyncio.Queue()

        async def listen():
            while True:
                inbox.put_nowait(message := await receive())
                if "disconnect" in message["type"]:
                    serving.cancel()
                self.received += len(message.get("bytes") or b"")

        async def enqueue(message):
            outbox.put_nowait(message)
            self.most_queued = max(self.most_queued, outbox.qsize())

        listening = asyncio.create_task(listen())
        serving = asyncio.create_task(self._replica(scope, inbox.get, enqueue))
        serving.add_done_callback(lambda _: outbox.put_nowait(None))
        try:
            while message := await outbox.get():
                await send(message)
        finally:
            listening.cancel()
            serving.cancel()


class Talker:
    """Sends 8 MB, and only then counts what a websocket has sent it."""

    sent = heard = ended = 0

    async def __call__(self, scope, receive, send):
        is_http = scope["type"] == "http"
        await send(
            {"type": "http.response.start" if is_http else "websocket.accept", "status": 200}
        )
        try:
            for left in reversed(range(PIECES)):
                body = {"type": "http.response.body", "body": PIECE, "more_body": left > 0}
                await send(body if is_http else {"type": "websocket.send", "bytes": PIECE})
                self.sent += len(PIECE)
            while "disconnect" not in (message := await receive())["type"]:
                self.heard += len(message.get("bytes") or b"")
        finally:
            self.ended += 1


@contextmanager
def proxied(replica):
    relay = Relay(replica)
    config = uvicorn.Config(ProxyEnd(relay), lifespan="off", log_config=None)
    with (
        socket.create_server(("127.0.0.1", 0)) as sock,
        in_thread(server := uvicorn.Server(config), [sock]),
    ):
        yield f"http://127.0.0.1:{sock.getsockname()[1]}", relay, server.server_state.connections


HTTP = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
WEBSOCKET = (
    b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


@pytest.mark.parametrize("head", [HTTP, WEBSOCKET], ids=["http", "websocket"])
def test_a_stalled_reader_holds_up_the_replica_and_is_dropped_when_idle(head):
    talker = Talker()
    with proxied(ReplicaEnd(talker, 0.2)) as (url, relay, connections), narrow_socket(url) as sock:
        sock.sendall(head)
        wait_for(lambda: talker.ended and not connections)
    assert WINDOW_BYTES // 2 < relay.most_queued * len(PIECE) <= WINDOW_BYTES + 2 * len(PIECE)


def test_a_caller_that_sends_and_does_not_read_is_held_up_and_loses_nothing():
    talker, size = Talker(), PIECES * len(PIECE)
    frames = Frame(Opcode.BINARY, PIECE).serialize(mask=True) * PIECES
    with (
        proxied(ReplicaEnd(talker, 60)) as (url, relay, _),
        narrow_socket(url) as sock,
        ThreadPoolExecutor(1) as pool,
    ):
        sock.sendall(WEBSOCKET)
        assert sock.recv(12) == b"HTTP/1.1 101"
        pool.submit(sock.sendall, frames)
        wait_for(lambda: relay.received >= WINDOW_BYTES // 2)
        time.sleep(0.2)
        held = relay.received, talker.sent
        assert len(sock.makefile("rb").read(size)) == size
        wait_for(lambda: talker.heard == size)
    assert max(held) < 3 * WINDOW_BYTES


def test_another_app_behind_the_same_proxy_is_left_alone():
    with proxied(Talker()) as (url, _, _):
        assert len(httpx.get(url, trust_env=False).content) == PIECES * len(PIECE)
