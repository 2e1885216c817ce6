"""What callers that are connected meet while a server stops."""

from contextlib import ExitStack

import pytest
from calls import LONG_TEXT, first_audio, narrow_socket, open_socket
from peers import hear, peer, say, wait_for
from stoppable import stoppable

from legato.stream_server.client import BlockingClient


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
