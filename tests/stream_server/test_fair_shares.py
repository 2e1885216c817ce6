"""No caller can keep the places, or the room for text, from the others."""

from base64 import b64decode
from contextlib import ExitStack
from copy import copy

import httpx
import pytest
from calls import (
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
from tone import tone_service

from legato.session.frontend import admission, backlog
from legato.session.frontend.callers import Caller, Holdings
from legato.session.messages import Capacity
from legato.session.scheduling.tunables import LOAD_LIMIT
from legato.stream_server.callers import caller_at
from legato.stream_server.config import ServerConfig

BOOK = "Onward rolls the endless river. " * 30
KEY = "key"
OWNER = f"/v1/stream?seed=1&api_key={KEY}"


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def serve(stack, **config):
    service = stack.enter_context(tone_service(**config))
    return service, stack.enter_context(running(service, ServerConfig(api_key=KEY)))


def token_path(url, route="/v1/stream"):
    minted = httpx.post(f"{url}/v1/tokens", headers={"x-api-key": KEY}, json={})
    return f"{route}?access_token={minted.json()['token']}"


def test_idle_contexts_give_way_until_the_shares_are_even(stack):
    service, url = serve(stack, max_streams=4)
    greedy, other = (
        stack.enter_context(open_socket(url, f"/tts/websocket?api_key={KEY}")) for _ in range(2)
    )
    for context in "abcd":
        greedy.send(context_id=context, transcript="Open", **{"continue": True})
    wait_for(lambda: service.active == 4)
    for context in "abc":
        other.send(context_id=context, transcript="Open", **{"continue": True})
    refusal = other.until_type("error")[-1]
    assert (refusal["context_id"], refusal["status_code"]) == ("c", 503)
    assert audio_of(url, "Room for one more.", OWNER)
    metrics = scrape(url, headers={"x-api-key": KEY})
    assert (metrics["legato_streams_active"], metrics["legato_streams_paused"]) == (3, 3)


@pytest.mark.parametrize("max_streams", [3, None])
def test_books_pause_for_another_caller_and_lose_nothing(stack, max_streams):
    service, url = serve(stack, max_streams=max_streams)
    service.engine.policy.capacity = lambda model: Capacity(LOAD_LIMIT / 3.01, 1000)
    whole = audio_of(url, BOOK, OWNER)
    path = token_path(url, "/tts/websocket")
    books = stack.enter_context(open_socket(url, path, sock=narrow_socket(url), max_queue=1))
    for context in "abc":
        books.send(context_id=context, transcript=BOOK, seed=1)
    wait_for(lambda: service.stats.total("places") == 3)

    caller = stack.enter_context(open_socket(url, OWNER))
    caller.send(type="text", text="I am heard. And")
    first_audio(caller)
    assert service.stats.total("places") == 3
    replies = [reply for _ in "abc" for reply in books.until_type("done")]
    for context in "abc":
        own = (each.get("data", "") for each in replies if each["context_id"] == context)
        assert b"".join(map(b64decode, own)) == whole


def test_a_burst_of_one_callers_starts_neither_refuses_another_nor_is_paused(stack):
    service, url = serve(stack)
    service.engine.policy.capacity = lambda model: Capacity(0.001, 3)
    audio_of(url, "Measured.", OWNER)
    service.engine.models[0].running.clear()
    greedy = stack.enter_context(open_socket(url, f"/tts/websocket?api_key={KEY}"))
    for context in "abcd":
        greedy.send(context_id=context, transcript="Hello.")
    greedy.until_type("error")
    say(stack.enter_context(open_socket(url, OWNER)), "Me too.")
    wait_for(lambda: service.stats.total("places") == 4)
    assert (service.stats.total("paused"), service.stats.total("refused")) == (0, 1)
    service.engine.models[0].running.set()


def test_a_party_that_holds_the_last_place_and_is_in_line_for_more_gives_way(stack, monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 30)
    monkeypatch.setattr("legato.session.frontend.place.ABANDONED", 30)
    service, url = serve(stack)
    service.engine.policy.capacity = lambda model: Capacity(LOAD_LIMIT / 1.5, 1)
    audio_of(url, "Measured.", OWNER)
    path = token_path(url)
    holder, *others = (stack.enter_context(open_socket(url, path)) for _ in range(3))
    holder.send(type="text", text="Mine. And")
    first_audio(holder)
    for socket in others:
        socket.send(type="text", text="Mine too. And")
    wait_for(lambda: len(service._admission._waiting.get(None, ())) == 2)
    assert audio_of(url, "Another party.", OWNER)
    assert service.stats.total("refused") == 0


def test_one_token_is_one_caller_on_any_number_of_sockets(stack):
    service, url = serve(stack, max_streams=2)
    path = token_path(url)
    sockets = [stack.enter_context(open_socket(url, path)) for _ in range(3)]
    for count, socket in enumerate(sockets[:2], 1):
        socket.send(type="text", text="Open")
        wait_for(lambda: service.active == count)  # noqa: B023
    say(sockets[2], "Too many.")
    assert next_error(sockets[2])["code"] == "overloaded"
    assert audio_of(url, "Another party.", token_path(url))
    for socket in sockets[:2]:
        say(socket, " and closed.")
        assert hear(socket).text == "Open and closed."


def test_waiting_text_is_bounded_for_the_server_and_some_room_is_left_for_others(
    stack, monkeypatch
):
    monkeypatch.setattr(backlog, "SERVER_CHARS", 2_000_000)
    service, url = serve(stack, max_streams=32)
    path, long_text = token_path(url), "Wait. " * 30_000
    with ExitStack() as sockets:
        for _ in range(8):
            greedy = sockets.enter_context(open_socket(url, path, close_timeout=0))
            greedy.send(type="text", text="Open")
            service.engine.models[0].running.clear()
            for _ in range(5):
                say(greedy, long_text)
            assert next_error(greedy)["code"] == "too_large"
        assert 800_000 < service.stats.total("text") < 1_050_000
        service.engine.models[0].running.set()
        assert audio_of(url, "The same party may still say a little.", path)
        body, key = speech_request(long_text), {"x-api-key": KEY}
        with httpx.stream("POST", f"{url}/v1/audio/speech", json=body, headers=key) as response:
            assert response.status_code == 200
    wait_for(lambda: not service.stats.total("text"))


def test_a_claim_is_made_once_and_only_on_a_group_that_has_more():
    holdings, one, other = Holdings(), Caller(1, 1), Caller(2, 2)
    holdings.add(one, 3)
    holdings.add(Caller(1, 3), 1)
    assert holdings.rival_of(one) is None
    for _ in range(3):
        holdings.claim(holdings.rival_of(other))
    assert holdings.rival_of(other) is None
    assert holdings.take_claims() == [one] * 3
    assert not holdings.take_claims()


def test_front_ends_see_and_claim_what_the_others_hold_however_many_callers_each_has():
    quiet = Holdings(rows=3)
    busy = copy(quiet)
    quiet.use_row(1)
    busy.use_row(2)
    crowd, newcomer = [Caller(1, number, "red") for number in range(50)], Caller(2, 0, "blue")
    for caller in crowd:
        busy.add(caller, 1)
    for caller in crowd[:-3]:
        busy.add(caller, -1)
    quiet.add(newcomer, 1)
    assert quiet.of_team("red") == 3 and busy.of_party(newcomer) == 1 and quiet.is_behind("blue")
    quiet.claim(quiet.rival_of(newcomer))
    assert not quiet.take_claims() and busy.take_claims()[0] in crowd[-3:]
    quiet.vacate(2)
    assert quiet.of_teams() == [1]


def test_the_addresses_of_one_subscriber_are_one_party():
    hosts = ["2001:db8::1", "2001:db8::2", "2001:db8:1::1", "::ffff:192.0.2.1", "192.0.2.1"]
    parties = [caller_at(host).party for host in hosts]
    assert parties[0] == parties[1] != parties[2] != parties[3] == parties[4]
