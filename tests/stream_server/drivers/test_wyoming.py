"""The Wyoming listener's limits and errors, read by the `wyoming` package."""

import json
from contextlib import asynccontextmanager

import anyio
import pytest
from peers import wait_for
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeVoice
from wyoming_listener import listening

from legato.stream_server.config import Limits

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def connected(service, **limits):
    async with listening(service, Limits(**limits)) as port, AsyncTcpClient("127.0.0.1", port) as c:
        yield c


async def last_words(client):
    """The code of the error that must come before the close."""
    error = Error.from_event(await client.read_event())
    assert await client.read_event() is None
    return error.code


@pytest.mark.parametrize(
    ("event", "code"),
    [
        (Synthesize("Hello.", SynthesizeVoice(name="tnoe")).event(), "unknown_voice"),
        (Synthesize("explode").event(), "generation_failed"),
        (Synthesize("a" * 100_000).event(), "too_large"),
        (Event("audio-chunk", payload=bytes(2001)), "too_large"),
        (Event("synthesize", {"text": 5}), "bad_message"),
        (SynthesizeChunk("No start.").event(), "bad_message"),
    ],
)
async def test_an_error_is_followed_by_a_close(server, event, code):
    async with connected(server.service, message_bytes=2000) as client:
        await client.write_event(event)
        assert await last_words(client) == code


@pytest.mark.parametrize("junk", [b"GET / HTTP/1.1\r\n", b"a" * 3000, b'{"data_length":-1}\n'])
async def test_other_bytes_are_refused(server, junk):
    async with (
        listening(server.service, Limits(message_bytes=2000)) as port,
        await anyio.connect_tcp("127.0.0.1", port) as stream,
    ):
        await stream.send(junk)
        reply = b"".join([data async for data in stream])
    assert json.loads(reply.partition(b"\n")[0])["type"] == "error"


async def test_a_health_check_that_stops_sending_still_gets_its_answer(server):
    async with (
        listening(server.service, Limits()) as port,
        await anyio.connect_tcp("127.0.0.1", port) as stream,
    ):
        await stream.send(b'{ "type": "describe" }\n' * 5)
        await stream.send_eof()
        reply = b"".join([data async for data in stream])
    assert reply.count(b'"type":"info"') == 5


async def test_a_full_server_refuses(full):
    async with connected(full.service) as client:
        await client.write_event(Synthesize("Hello.").event())
        assert await last_words(client) == "overloaded"


async def test_an_idle_connection_is_closed(server):
    async with connected(server.service, idle_seconds=0.1) as client:
        assert await last_words(client) == "idle_timeout"


async def test_connections_are_limited(server):
    async with (
        listening(server.service, Limits(connections=1)) as port,
        AsyncTcpClient("127.0.0.1", port) as first,
    ):
        await first.write_event(Ping("here").event())
        assert Pong.from_event(await first.read_event()).text == "here"
        async with AsyncTcpClient("127.0.0.1", port) as second:
            assert await last_words(second) == "overloaded"


async def test_hanging_up_is_a_barge_in(server):
    async with listening(server.service, Limits()) as port:
        async with AsyncTcpClient("127.0.0.1", port) as client:
            await client.write_event(Synthesize("forever").event())
            assert (await client.read_event()).type == "audio-start"
        await anyio.to_thread.run_sync(wait_for, lambda: not server.service.active)
