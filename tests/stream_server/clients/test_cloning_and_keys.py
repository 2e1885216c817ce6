"""The vendors' SDKs clone, delete and check a key, and ElevenLabs' sockets take a key late."""

import base64
import json
from contextlib import ExitStack

import cartesia
import httpx
import openai
import pytest
from elevenlabs import ElevenLabs
from elevenlabs.core.api_error import ApiError
from elevenlabs.types import Subscription, User
from peers import peer, speak
from recordings import hum, wav
from serving import running
from tone import ToneModel, tone_service
from websockets.exceptions import InvalidStatus

from legato.session.config import Team
from legato.stream_server.config import Limits, ServerConfig
from legato.stream_server.host import doorstep

OWNER, RED, BLUE = "owners-key", "red-key", "blue-key"
CLIP = ("ada.wav", wav(hum()))
SOCKET = "/v1/text-to-speech/{}/stream-input".format


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    teams = Team("red", RED, max_voices=1), Team("blue", BLUE)
    folder = tmp_path_factory.mktemp("voices")
    with tone_service(ToneModel(clones=True), voices_dir=folder, teams=teams) as service:
        yield service


@pytest.fixture(scope="module")
def url(service):
    with running(service, ServerConfig(api_key=OWNER, limits=Limits(upload_bytes=1 << 20))) as url:
        yield url


def elevenlabs_sdk(url, key):
    voices = ElevenLabs(base_url=url, api_key=key).voices

    def delete(voice):
        assert voices.delete(voice).status == "ok"

    return lambda name, clip: voices.ivc.create(name=name, files=[clip]).voice_id, delete


def cartesia_sdk(url, key):
    voices = cartesia.Cartesia(base_url=url, api_key=key, _strict_response_validation=True).voices
    return lambda name, clip: voices.clone(name=name, clip=clip, language="en").id, voices.delete


def openai_sdk(url, key):
    audio = openai.OpenAI(base_url=f"{url}/v1", api_key=key, _strict_response_validation=True).audio

    def clone(name, clip):
        consent = audio.voice_consents.create(name=name, language="en-GB", recording=CLIP)
        return audio.voices.create(name=name, audio_sample=clip, consent=consent.id).id

    def delete(voice):
        assert audio.voices.delete(voice).deleted

    return clone, delete


def refusal(call, *arguments):
    with pytest.raises((ApiError, cartesia.APIStatusError, openai.APIStatusError)) as raised:
        call(*arguments)
    return raised.value.status_code


@pytest.mark.parametrize("sdk", [elevenlabs_sdk, cartesia_sdk, openai_sdk])
def test_a_team_clones_and_deletes_within_its_limits(url, sdk):
    (clone, delete), (_, others_delete) = sdk(url, RED), sdk(url, BLUE)
    assert refusal(clone, "Long", ("long.wav", bytes(1 << 20))) == 413
    assert clone("Zoë B", CLIP) == "zoë-b"
    assert speak(url, "Hi.", voice="zoë-b", api_key=RED).audio
    assert 400 <= refusal(clone, "Second", CLIP) < 500
    assert refusal(others_delete, "zoë-b") == 404
    token = httpx.post(f"{url}/v1/tokens", headers={"x-api-key": RED}).json()["token"]
    assert refusal(sdk(url, token)[0], "Third", CLIP) == 403
    assert refusal(sdk(url, token)[1], "zoë-b") == 403
    delete("zoë-b")
    assert refusal(delete, "zoë-b") == 404


@pytest.fixture
def ada(url):
    clone, delete = elevenlabs_sdk(url, RED)
    yield clone("Ada", CLIP)
    delete("ada")


def test_an_app_checks_its_key(url, ada):
    client = ElevenLabs(base_url=url, api_key=RED)
    user = User.model_validate(client.user.get().model_dump())
    plan = Subscription.model_validate(client.user.subscription.get().model_dump())
    assert (user.user_id, plan.voice_slots_used, plan.voice_limit) == ("red", 1, 1)
    assert client.voices.settings.get(ada) == client.voices.settings.get_default()
    assert refusal(ElevenLabs(base_url=url, api_key=BLUE).voices.settings.get, ada) == 404
    assert refusal(ElevenLabs(base_url=url, api_key="wrong").user.get) == 401


def converse(url, voice, opener, **query):
    with peer(url, SOCKET(voice), output_format="pcm_24000", seed=1, **query) as socket:
        socket.send(text="Hi", **opener)
        socket.send(text=" there.")
        socket.send(text="")
        replies = socket.until(lambda reply: reply["isFinal"])
    return b"".join(base64.b64decode(reply["audio"] or "") for reply in replies)


@pytest.mark.parametrize(
    "opener", [{"xi_api_key": RED}, {"xi-api-key": RED}, {"authorization": f"Bearer {RED}"}]
)
def test_the_key_may_come_in_the_first_message(url, ada, opener):
    expected = speak(url, "Hi there.", voice=ada, seed=1, api_key=RED).audio
    assert converse(url, ada, opener) == expected


@pytest.mark.parametrize("first", ['{"text": "Hi."}', json.dumps({"xi_api_key": "wrong"}), b"?"])
def test_a_first_message_with_no_good_key_is_refused(url, first):
    with peer(url, SOCKET("tone")) as socket:
        socket.socket.send(first)
        assert socket.receive()["code"] == "unauthorized"


def test_sockets_that_send_no_key_hold_no_place_and_do_not_stay(service, monkeypatch):
    monkeypatch.setattr(doorstep, "MOST_WAITING", 3)
    config = ServerConfig(api_key=OWNER, limits=Limits(connections=2))
    with running(service, config) as url, ExitStack() as stack:
        waiting = [stack.enter_context(peer(url, SOCKET("tone"))) for _ in range(3)]
        assert converse(url, "tone", {"xi_api_key": OWNER})
        assert waiting[0].receive()["code"] == "overloaded"
        monkeypatch.setattr(doorstep, "WAIT_SECONDS", 0.05)
        with peer(url, SOCKET("tone")) as silent:
            assert "no key came" in silent.receive()["message"]


def test_a_single_use_token_is_its_teams_and_is_good_once(url, ada):
    token = ElevenLabs(base_url=url, api_key=RED).tokens.single_use.create("tts_websocket").token
    assert converse(url, ada, {}, single_use_token=token)
    for again in (token, token.replace("-once", "")):
        with pytest.raises(InvalidStatus, match="401"):
            converse(url, ada, {}, single_use_token=again)
        assert httpx.get(f"{url}/v1/voices", headers={"xi-api-key": again}).status_code == 401


def test_a_405_lists_the_methods_of_every_route_with_that_path(url):
    reply = httpx.put(f"{url}/v1/voices", headers={"x-api-key": OWNER})
    assert (reply.status_code, reply.headers["allow"]) == (405, "GET, HEAD, POST")


def test_text_in_the_query_of_the_root_is_spoken(url):
    query = {"text": "Hi.", "text_lang": "en", "prompt_lang": "en", "ref_audio_path": "tone.wav"}
    reply = httpx.get(url, params=query, headers={"x-api-key": OWNER})
    assert (reply.content[:4], int(reply.headers["content-length"])) == (
        b"RIFF",
        len(reply.content),
    )
    assert httpx.get(url, params=query).status_code == 401
    assert httpx.get(url, params={"from": "a link"}).headers["content-type"].startswith("text/html")
