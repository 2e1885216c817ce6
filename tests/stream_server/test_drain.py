"""What callers that are connected meet while a server stops."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

import pytest
from calls import LONG_TEXT, first_audio, narrow_socket, open_socket
from listening import eventually
from peers import hear, peer, say, wait_for
from stoppable import stoppable

from legato.errors import OverloadedError
from legato.stream_server.client import BlockingClient, Client
from legato.stream_server.client.remote import Address


def test_turns_that_are_queued_or_announced_are_spoken_and_then_the_socket_closes():
    eleven = "/v1/text-to-speech/tone/stream-input"
    with stoppable() as server, open_socket(server.url) as native, peer(server.url, eleven) as sdk:
        sdk.send(text=" ")
        native.send(type="text", text="The first. And")
        first_audio(native)
        server.stop()
        wait_for(server.is_draining)
        native.send(type="end")
        say(native, "The second.")
        hear(native)
        assert hear(native).text == "The second."
        assert native.until_closed() == ([], 1012)
        sdk.send(text="At last.")
        sdk.send(text="")
        replies, close_code = sdk.until_closed()
        assert (bool(replies[0]["audio"]), close_code) == (True, 1000)
        wait_for(server.has_stopped)


def test_a_reply_whose_first_token_is_late_is_still_spoken():
    with stoppable() as server, BlockingClient(server.url) as client:

        def tokens():
            with open_socket(server.url) as idle:
                server.stop()
                idle.until_closed()
            yield "At last."

        assert client.synthesize(tokens())


@asynccontextmanager
async def with_a_close_on_its_way(old, new):
    """A client of ``old``, and what it says. It reads the close only after it next sends."""
    async with Client(old.url, seed=1) as client:
        await client.configure(voice="tone-2")
        said = await client.synthesize("One two.")
        socket = client._connection._socket
        socket.transport.pause_reading()
        old.stop()
        await eventually(lambda: old.callers() == 0)
        send = socket.send
        socket.send = lambda text: (socket.transport.resume_reading(), send(text))[1]
        client._address = Address.parse(new.url, None)  # as a proxy would send it there
        yield client, said


async def trickle():
    for token in "One two.":
        yield token
        await asyncio.sleep(0.001)


@pytest.mark.anyio
@pytest.mark.parametrize("text", [lambda: "One two.", trickle], ids=["whole", "typed"])
async def test_a_turn_that_crosses_the_close_is_spoken_by_the_next_server(text):
    with stoppable() as old, stoppable() as new:
        async with with_a_close_on_its_way(old, new) as (client, said):
            assert await client.synthesize(text()) == said
        assert new.service.stats.total("completed") == 1


@pytest.mark.anyio
async def test_a_turn_that_meets_a_reset_before_the_close_is_spoken_too():
    with stoppable() as new, ExitStack() as stack:
        async with with_a_close_on_its_way(stack.enter_context(stoppable()), new) as (client, said):
            stack.close()
            assert await client.synthesize("One two.") == said


@pytest.mark.anyio
async def test_options_that_cross_the_close_reach_the_next_server():
    with stoppable() as old, stoppable() as new:
        async with with_a_close_on_its_way(old, new) as (client, said):
            await client.configure(speed=2)
            assert len(await client.synthesize("One two.")) == pytest.approx(len(said) / 2, rel=0.1)


@pytest.mark.anyio
async def test_a_crossed_turn_that_is_refused_is_an_error_and_can_be_tried_again():
    with stoppable() as old, stoppable() as stopping, stoppable() as new:
        with open_socket(stopping.url) as lingering:
            lingering.send(type="text", text="")
            async with with_a_close_on_its_way(old, stopping) as (client, said):
                stopping.stop()
                await eventually(stopping.is_draining)
                with pytest.raises(OverloadedError):
                    await client.synthesize("Never spoken.")
                client._address = Address.parse(new.url, None)
                assert await client.synthesize("One two.") == said
        assert new.service.stats.total("completed") == 1


@pytest.mark.real_time
def test_a_slow_reader_is_told_that_the_grace_ran_out_even_after_the_server_has_gone():
    with ExitStack() as sockets:
        with stoppable(grace_seconds=0.1) as server:
            narrow = {"sock": narrow_socket(server.url), "max_queue": 1}
            slow = sockets.enter_context(open_socket(server.url, **narrow))
            say(slow, LONG_TEXT)
            first_audio(slow)
            server.stop()
            wait_for(server.has_stopped)
        messages, close_code = slow.until_closed()
    assert ("shut down" in messages[-1]["message"], close_code) == (True, 1012)
