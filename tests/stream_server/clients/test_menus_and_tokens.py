"""Each SDK lists voices and models, saves a whole file, and speaks with a token that it minted."""

import io
import wave

import cartesia
import openai
import pytest
from deepgram import DeepgramClient, DeepgramClientEnvironment
from elevenlabs import ElevenLabs
from serving import running
from tone import ToneModel, tone_service

from legato.stream_server.config import ServerConfig

KEY, HUB = "the-key", "maker/hub-model"
VOICES = ["tone", "tone-2", HUB, f"{HUB}-2"]


@pytest.fixture(scope="module")
def url():
    with (
        tone_service(ToneModel(), ToneModel(HUB), max_streams=8) as service,
        running(service, ServerConfig(api_key=KEY)) as url,
    ):
        yield url


def assert_is_whole_wav(file):
    with wave.open(io.BytesIO(file)) as opened:
        assert 0 < opened.getnframes() == (len(file) - 44) // 2


def test_openai(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        assert [model.id for model in client.models.list()] == ["tone", HUB]
        assert client.models.retrieve(HUB).id == HUB
        request = {"model": HUB, "voice": "alloy", "input": "Hi.", "response_format": "wav"}
        assert_is_whole_wav(client.audio.speech.create(**request).read())
        with client.audio.speech.with_streaming_response.create(**request) as streamed:
            assert streamed.read()[40:44] == b"\xff" * 4


def test_cartesia(url):
    with cartesia.Cartesia(base_url=url, api_key=KEY) as client:
        token = client.access_token.create(grants={"tts": True}, expires_in=60).token
    with cartesia.Cartesia(base_url=url, token=token, _strict_response_validation=True) as client:
        assert [voice.id for voice in client.voices.list(limit=3)] == VOICES
        assert [voice.id for voice in client.voices.list(limit=2, ending_before=VOICES[3])] == [
            *VOICES[1:3],
            VOICES[0],
        ]
        assert [voice.id for voice in client.voices.list(q="second")] == VOICES[1::2]
        assert client.voices.get(f"{HUB}-2").locales[0].locale == "en-GB"
        form = {"container": "wav", "encoding": "pcm_s16le", "sample_rate": 24000}
        file = client.tts.generate(model_id="s", transcript="Hi.", voice=HUB, output_format=form)
        assert_is_whole_wav(file.read())
        with pytest.raises(cartesia.PermissionDeniedError):
            client.access_token.create()


def test_elevenlabs(url):
    client = ElevenLabs(base_url=url, api_key=KEY)
    first = client.voices.search(page_size=3)
    rest = client.voices.search(page_size=3, next_page_token=first.next_page_token)
    assert [voice.voice_id for voice in first.voices + rest.voices] == VOICES
    assert (first.has_more, rest.has_more, rest.total_count) == (True, False, 4)
    assert client.voices.get(f"{HUB}-2").name == "Second"
    models = client.models.list()
    assert [(m.model_id, m.languages[0].name) for m in models] == [
        ("tone", "English"),
        (HUB, "English"),
    ]
    chunks = client.text_to_speech.convert("tone", text="Hi.", output_format="wav_24000")
    assert_is_whole_wav(b"".join(chunks))


def test_deepgram(url):
    ws = url.replace("http", "ws")
    where = DeepgramClientEnvironment(base=url, production=ws, agent=ws, agent_rest=url)
    grant = DeepgramClient(api_key=KEY, environment=where).auth.v1.tokens.grant(ttl_seconds=45)
    assert grant.expires_in == 45
    speak = DeepgramClient(access_token=grant.access_token, environment=where).speak.v1
    assert_is_whole_wav(b"".join(speak.audio.generate(text="Hi.", encoding="linear16")))
    with speak.connect(model="tone-2") as socket:
        assert socket.recv().model_name == "tone-2"
