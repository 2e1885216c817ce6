"""Which voice a client's name stands for, and what a connection remembers."""

import json
from dataclasses import replace

import pytest
from tone import ToneModel, tone_service

from legato.errors import UnknownVoiceError
from legato.models.description import Voice
from legato.session.frontend.catalog import VoiceInfo
from legato.stream_server.dialects import cartesia, deepgram, openai
from legato.stream_server.dialects.base import SpeechRequest, Turn
from legato.stream_server.dialects.contexts import Contexts
from legato.stream_server.dialects.elevenlabs import http as elevenlabs
from legato.stream_server.dialects.wyoming import Wyoming
from legato.stream_server.drivers.speaking import resolve

pytestmark = pytest.mark.anyio

STOCK_VOICES = {
    openai.parse_speech: "shimmer",
    cartesia.parse_bytes: "6ccbfb76-1fc6-48f7-b71d-91ac6298247b",
    deepgram.parse_speak: "aura-asteria-en",
    elevenlabs.parse_audio: "21m00Tcm4TlvDq8ikWAM",
}


@pytest.fixture(scope="module")
def service():
    german = ToneModel("eva")
    german.description = replace(german.description, voices=[Voice("eva", "Eva", "de-DE")])
    with tone_service(ToneModel(), ToneModel("nova"), german) as running:
        yield running


@pytest.mark.parametrize("parse", STOCK_VOICES, ids=lambda parse: parse.__name__)
async def test_only_the_vendors_own_names_fall_back_to_the_default(service, parse):
    async def chosen(voice):
        body = {"input": "", "transcript": "", "text": "", "voice": voice}
        call = parse(body, {"model": voice, "voice": voice})
        return (await resolve(service, call.turn.request)).voice

    assert await chosen(STOCK_VOICES[parse]) == "tone"
    assert await chosen("tone-2") == "tone-2"
    assert await chosen("nova") == "nova"  # the server's own voice wins over OpenAI's
    for wrong in {"tone-3", *STOCK_VOICES.values()} - {STOCK_VOICES[parse]}:
        with pytest.raises(UnknownVoiceError):
            await chosen(wrong)


@pytest.mark.parametrize(
    "parse", [openai.parse_speech, cartesia.parse_bytes, elevenlabs.parse_audio]
)
async def test_a_vendors_language_is_used_unless_it_is_their_default_or_unknown(service, parse):
    async def chosen(voice, language):
        body = {"input": "", "transcript": "", "text": "", "voice": voice}
        call = parse(body | {"language": language, "language_code": language}, {"voice": voice})
        settings = await resolve(service, call.turn.request)
        return settings.voice, settings.language

    assert await chosen(STOCK_VOICES[parse], "de") == ("eva", "de-DE")
    assert await chosen("tone", "pt-BR") == ("tone", "pt-BR")
    for idle in ("en", "Deutsch", "x" * 999, "\ud83d", 7, {}):
        assert await chosen("eva", idle) == ("eva", "de-DE")
        assert await chosen(STOCK_VOICES[parse], idle) == ("tone", "en-US")


async def test_a_deepgram_voice_names_its_language(service):
    call = deepgram.parse_speak({"text": ""}, {"model": "aura-2-viktoria-de"})
    assert (await resolve(service, call.turn.request)).voice == "eva"


@pytest.mark.parametrize(
    ("parse", "fields", "instructions"),
    [
        (openai.parse_speech, {"instructions": "Whisper."}, "Whisper."),
        (openai.parse_speech, {"instructions": "\ud83d" + "x" * 9999}, "x" * 1023),
        (openai.parse_speech, {"instructions": ["?"]}, None),
        (cartesia.parse_bytes, {"generation_config": {"emotion": "scared"}}, "scared"),
        (cartesia.parse_bytes, {"generation_config": {"emotion": "neutral"}}, None),
        (
            cartesia.parse_bytes,
            {"voice": {"id": "tone", "__experimental_controls": {"emotion": ["anger:high"]}}},
            "anger:high",
        ),
    ],
    ids=range(6),
)
async def test_a_manner_of_speaking_reaches_the_model(service, parse, fields, instructions):
    call = parse({"input": "", "transcript": "", **fields}, {})
    assert (await resolve(service, call.turn.request)).options.instructions == instructions


@pytest.mark.parametrize(
    ("voice", "chosen"),
    [
        ({"language": "en_GB"}, "vctk"),
        ({"language": "en-AU"}, "amy"),
        ({"language": "de"}, "eva"),
        ({"language": "fi"}, None),
        ({"language": "nb"}, "kari"),
        ({"language": "zh-Hans"}, "huayan"),
        ({"name": "vctk", "speaker": "p225"}, "vctk:p225"),
        ({"name": "amy", "speaker": "0"}, "amy"),
        (None, None),
    ],
)
def test_wyoming_chooses_by_name_speaker_or_language(voice, chosen):
    languages = {"amy": "en-US", "vctk": "en-GB", "vctk:p225": "en-GB", "eva": "de-DE"}
    languages |= {"kari": "no-NO", "huayan": "zh-CN"}
    voices = [VoiceInfo(v, v, "premade", language, v, 22050) for v, language in languages.items()]
    event = json.dumps({"type": "synthesize", "data": {"text": "Hi.", "voice": voice}})
    say, _ = Wyoming(voices, 1000).parse(f"{event}\n".encode())
    assert say.turn.request.options.get("voice") == chosen


def test_finished_contexts_are_forgotten_and_open_ones_never():
    contexts = Contexts()
    speaking = contexts.add(Turn(SpeechRequest(), "speaking"))
    speaking.begun = True
    for number in range(3000):
        contexts.add(Turn(SpeechRequest(), str(number))).over = True
    assert contexts.get("speaking") is speaking
    assert contexts.get("2999") and len(list(contexts)) <= 1024
