"""What served a request is freed when it ends, since a collection stops every stream."""

import gc

import httpx
import pytest
from peers import peer, speak, wait_for

from legato.session.frontend.utterance import Utterance
from legato.stream_server.drivers.http import SpeechResponse
from legato.stream_server.drivers.turns import Turns


@pytest.fixture
def still_held():
    def held():
        return {id(each) for each in gc.get_objects() if type(each) in kinds}

    kinds = (Turns, SpeechResponse, Utterance)
    gc.disable()
    before = held()
    yield lambda: held() - before
    gc.enable()


def post(url):
    body = {"input": "Hello there.", "voice": "tone", "response_format": "pcm"}
    return httpx.post(f"{url}/v1/audio/speech", json=body)


def test_a_websocket_that_spoke(server, still_held):
    assert speak(server.url, "Hello there.").audio
    wait_for(lambda: not still_held())


def test_a_post_that_was_answered(server, still_held):
    assert post(server.url).status_code == 200
    wait_for(lambda: not still_held())


def test_a_websocket_that_was_refused(full, still_held):
    with peer(full.url, "/v1/stream") as native:
        native.send(type="text", text="Hello there.")
        native.send(type="end")
        assert native.until_type("error")[-1]["code"] == "overloaded"
    wait_for(lambda: not still_held())


def test_a_post_that_was_refused(full, still_held):
    assert post(full.url).json()["error"]["code"] == "overloaded"
    wait_for(lambda: not still_held())
