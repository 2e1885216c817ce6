"""The part of soak.py in which one caller takes all that it can, and others must still be heard."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from time import perf_counter
from urllib.parse import urlsplit

import httpx
import psutil
from load_tools import PARAGRAPH, SHORT, listen, milliseconds
from websockets.asyncio.client import connect

from legato.errors import LegatoError
from legato.stream_server.bench.trace import Trace
from legato.stream_server.client import Client

KEY = "soak"
BEARER = {"authorization": f"Bearer {KEY}"}
MAX_STREAMS = 8
# A little over the default of --max-connections.
SOCKETS = 2100
NEWCOMERS = 5
BOOK = " ".join([PARAGRAPH] * 400)


@contextmanager
def stalled_sockets(url, request, count):
    """Connections that send ``request`` and read nothing. Yields them."""
    address = urlsplit(url)
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for sock in sockets:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            sock.connect((address.hostname, address.port))
            sock.sendall(request)
        yield sockets


def post(path, body, *, missing=0, kind="application/json"):
    """A request that announces ``missing`` more bytes than it holds."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
    return (
        f"{head}Content-Type: {kind}\r\nContent-Length: {len(body) + missing}\r\n\r\n".encode()
        + body
    )


def still_open(server, sockets):
    """How many of these the server has not closed."""
    ports = {sock.getsockname()[1] for sock in sockets}
    held = [each for found in server.each(psutil.Process.net_connections) for each in found]
    return sum(bool(each.raddr) and each.raddr.port in ports for each in held)


async def check_dropped(targets, is_dropped, most_seconds):
    started = perf_counter()
    while not (dropped := is_dropped()) and perf_counter() - started < most_seconds:  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    figure = f"{'after' if dropped else 'not in'} {perf_counter() - started:.0f} s"
    targets.check("dropped", figure, f"within {most_seconds} s", dropped)


async def check_newcomers(targets, url):
    """Each has a connection of its own, is timed from before it connects, and tries once."""
    waits = []
    for _ in range(NEWCOMERS):
        trace = Trace(perf_counter())
        with suppress(LegatoError, TimeoutError):
            async with asyncio.timeout(20), Client(url, api_key=KEY) as client:
                waits.append((await listen(client, SHORT, trace)).arrivals[0])
    figure = f"{len(waits)}, the slowest after {milliseconds(max(waits))}" if waits else 0
    targets.check("newcomers served", figure, NEWCOMERS, len(waits) == NEWCOMERS)


def check_growth(targets, before, after, most):
    figure = f"{before:.0f} then {after:.0f} MB"
    targets.check("resident memory", figure, f"{most} MB more at worst", after - before <= most)


@asynccontextmanager
async def websocket(url, path, key=KEY):
    address = f"{url.replace('http', 'ws', 1)}{path}?api_key={key}"
    async with connect(address, proxy=None, ping_interval=None, close_timeout=0) as connection:
        yield connection


async def send(connection, *messages):
    for message in messages:
        await connection.send(json.dumps(message))


async def unread_pages(targets, server):
    print(f"{SOCKETS:,} sockets with no key pipeline requests for a file, and read nothing")
    request = b"GET /static/main.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100
    with stalled_sockets(server.url, request, SOCKETS) as sockets:
        await check_newcomers(targets, server.url)
        await check_dropped(targets, lambda: not still_open(server, sockets), 60)


async def stalled_bodies(targets, server):
    print(f"{SOCKETS:,} requests stop in the middle of their bodies")
    with stalled_sockets(server.url, post("/v1/audio/speech", b"{", missing=99), SOCKETS):
        await asyncio.sleep(1)
        await check_newcomers(targets, server.url)


async def idle_contexts(targets, server):
    print(f"One socket leaves a context open in each of --max-streams {MAX_STREAMS}")
    await _beside_contexts(targets, server, "Open", MAX_STREAMS)


async def books(targets, server):
    print("One socket asks for 64 books at once")
    await _beside_contexts(targets, server, BOOK[:20_000], 64)


async def _beside_contexts(targets, server, text, count):
    audio = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 16_000}
    message = {"transcript": text, "voice": {"id": "default"}, "output_format": audio}

    async def keep_reading(connection):
        async for _ in connection:
            pass

    async with websocket(server.url, "/tts/websocket", _token(server)) as hog:
        reading = asyncio.create_task(keep_reading(hog))
        await send(
            hog, *({**message, "context_id": str(n), "continue": True} for n in range(count))
        )
        await asyncio.sleep(2)
        await check_newcomers(targets, server.url)
        reading.cancel()


async def queued_text(targets, server):
    print("60 sockets with one token each queue 20 books, and read nothing")
    before, token = server.megabytes(), _token(server)
    book = [{"type": "text", "text": f"{BOOK} 📖"}, {"type": "end"}]  # four bytes a character
    async with AsyncExitStack() as stack:
        for _ in range(60):
            hog = await stack.enter_async_context(websocket(server.url, "/v1/stream", token))
            await send(hog, *book * 20)
        await asyncio.sleep(1)
        await check_newcomers(targets, server.url)
        check_growth(targets, before, server.megabytes(), 300)


async def waking_utterances(targets, server, count):
    print(f"{count} open utterances fall silent, and are all given text at once")

    async def answer(connection):
        """Audio or a refusal, whichever comes first."""
        while isinstance(message := await connection.recv(), str):
            if json.loads(message)["type"] == "error":
                return "refused"
        return "heard"

    async def speak(connection, text):
        await send(connection, {"type": "text", "text": text}, {"type": "flush"})
        return await answer(connection)

    async def open_and_fall_silent(connection):
        while await speak(connection, "Hi.") == "refused":
            await send(connection, {"type": "end"})
            await asyncio.sleep(0.5)

    async def read_the_rest(connection):
        with suppress(TimeoutError):
            while True:
                await asyncio.wait_for(connection.recv(), 3)

    async def wake(connection):
        started = perf_counter()
        with suppress(TimeoutError):
            outcome = await asyncio.wait_for(speak(connection, PARAGRAPH), 9)
            return outcome, perf_counter() - started
        return "neither", 9

    async with AsyncExitStack() as stack:
        connections = []
        for _ in range(count):
            connections.append(await stack.enter_async_context(websocket(server.url, "/v1/stream")))
            await open_and_fall_silent(connections[-1])
        await asyncio.gather(*map(read_the_rest, connections))
        outcomes, waits = zip(*await asyncio.gather(*map(wake, connections)), strict=True)
    counts = ", ".join(f"{outcomes.count(kind)} {kind}" for kind in ("heard", "refused", "neither"))
    figure = f"{counts}; the slowest after {milliseconds(max(waits))}"
    targets.check("answers", figure, "all within 3 s", max(waits) <= 3 and "heard" in outcomes)


async def no_descriptors(targets, server):
    print("The server has no file descriptor left for two seconds")
    processes = server.root.children(recursive=True)
    soft, hard = server.root.rlimit(psutil.RLIMIT_NOFILE)
    server.root.rlimit(psutil.RLIMIT_NOFILE, (0, hard))
    await asyncio.sleep(2)
    server.root.rlimit(psutil.RLIMIT_NOFILE, (soft, hard))
    await check_newcomers(targets, server.url)
    targets.check_none("phonemisers lost", len({*processes} - {*server.root.children(True)}))


def _token(server):
    response = httpx.post(f"{server.url}/v1/tokens", headers=BEARER, trust_env=False, timeout=60)
    return response.json()["token"]
