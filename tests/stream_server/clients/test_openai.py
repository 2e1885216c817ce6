import json
from base64 import b64decode

import openai
import pytest

TEXT = "Your order of $18.40 ships at noon."
STOCK = {"model": "gpt-4o-mini-tts", "voice": "alloy", "input": TEXT}


@pytest.fixture
def client(legato):
    with openai.OpenAI(base_url=f"{legato.url}/v1", api_key=legato.key) as client:
        yield client


def test_pcm_is_the_native_stream_at_24_khz(legato, client):
    create = client.audio.speech.with_streaming_response.create
    with create(**STOCK, response_format="pcm", speed=1.25, instructions="Be kind.") as response:
        assert response.headers["x-request-id"]
        assert b"".join(response.iter_bytes()) == (
            legato.native(TEXT, sample_rate=24000, speed=1.25).audio
        )


def test_options_are_those_of_the_native_stream(legato, client):
    def speak(options):
        request = {**STOCK, "response_format": "pcm", "extra_body": {"options": options}}
        return client.audio.speech.create(**request).read()

    options = {"sample_rate": 8000, "volume": 0.5, "eager": True}
    assert speak(options) == legato.native(TEXT, **options).audio
    for bad in ({"volume": 9}, {"colour": 1}, {"voice": [1]}, {"language": {}}, ["volume"]):
        with pytest.raises(openai.BadRequestError):
            speak(bad)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        (openai.omit, b"\xff"),
        ("opus", b"OggS"),
        ("aac", b"\xff\xf1"),
        ("flac", b"fLaC"),
        ("wav", b"RIFF"),
    ],
    ids=["mp3 by default", "opus", "aac", "flac", "wav"],
)
def test_each_format_holds_the_speech(legato, client, sounds_like, name, start):
    file = client.audio.speech.create(**STOCK, response_format=name).read()
    assert file.startswith(start)
    sounds_like(file, legato.native(TEXT, sample_rate=24000).audio, 24000)


def test_server_sent_deltas_join_into_one_file(legato, client):
    request = {**STOCK, "voice": {"id": legato.service.voices()[0].id}}
    with client.audio.speech.with_streaming_response.create(**request, stream_format="sse") as sse:
        assert sse.headers["content-type"] == "text/event-stream"
        *deltas, done = [json.loads(line[len("data: ") :]) for line in sse.iter_lines() if line]
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert done == {"type": "speech.audio.done"}
    joined = b"".join(b64decode(delta["audio"]) for delta in deltas)
    assert joined == client.audio.speech.create(**request).read()


def test_errors_become_the_sdks_own(client):
    with pytest.raises(openai.NotFoundError) as refusal:
        client.audio.speech.create(**{**STOCK, "voice": "en_US-ljspeech-meduim"})
    assert (refusal.value.param, refusal.value.code) == ("voice", "unknown_voice")
    with pytest.raises(openai.BadRequestError) as refusal:
        client.audio.speech.create(**STOCK, speed=9)
    assert refusal.value.param == "speed"
    with pytest.raises(openai.AuthenticationError) as refusal:
        client.with_options(api_key="wrong").audio.speech.create(**STOCK)
    assert refusal.value.code == "unauthorized"


@pytest.mark.parametrize("name", ["mp3", "opus", "aac", "flac", "wav"])
def test_nothing_to_say_is_a_valid_file(client, wordless, is_brief_silence, name):
    speech = client.audio.speech.create(**{**STOCK, "input": wordless}, response_format=name)
    assert is_brief_silence(speech.read())
