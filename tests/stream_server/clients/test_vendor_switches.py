"""Cartesia's controls within a context, its locale, and both vendors' switches for reading."""

import cartesia
import pytest
from elevenlabs import ElevenLabs

RAW = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24000}
FORM = {"model_id": "sonic-3", "voice": "default", "output_format": RAW}


@pytest.fixture
def tts(legato):
    where = {"base_url": legato.url, "websocket_base_url": legato.ws}
    with cartesia.Cartesia(**where, api_key=legato.key) as client:
        yield client.tts


def test_generation_config_changes_within_a_context(legato, tts):
    with tts.websocket_connect() as socket:
        context = socket.context(**FORM, add_timestamps=True)
        context.push("One. ", generation_config={"speed": 0.8})
        context.push("Two. ", generation_config={"speed": 1.2, "volume": 0.5})
        context.push("Three.")
        context.no_more_inputs()
        replies = list(context.receive())
    text = 'One. <prosody rate="150%" volume="50%">Two. Three.'
    audio = b"".join(reply.audio for reply in replies if reply.type == "chunk")
    assert audio == legato.native(text, speed=0.8, sample_rate=24000).audio
    timed = [reply.word_timestamps.words for reply in replies if reply.type == "timestamps"]
    assert [word for words in timed for word in words] == ["One.", "Two.", "Three."]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"locale": "fr-FR"}, {"language": "fr-FR"}),
        ({"normalization": "fr-FR", "language": "fr"}, {"language": "fr-FR"}),
        ({"normalization": "off"}, {"normalize": False}),
    ],
)
def test_cartesias_locale_and_normalization(legato, tts, given, meant):
    audio = tts.generate(transcript="$3.50", **FORM, **given).read()
    assert audio == legato.native("$3.50", sample_rate=24000, **meant).audio
    assert audio != legato.native("$3.50", sample_rate=24000).audio


def test_reading_in_another_language_than_is_spoken_is_refused(tts):
    with pytest.raises(cartesia.BadRequestError, match="normalization"):
        tts.generate(transcript="3", **FORM, language="de", normalization="fr-FR")


@pytest.mark.parametrize("switch", ["on", "off"])
def test_elevenlabs_normalization(legato, switch):
    convert = ElevenLabs(base_url=legato.url, api_key=legato.key).text_to_speech.convert
    audio = convert(
        "default", text="$3.50", output_format="pcm_24000", apply_text_normalization=switch
    )
    expected = legato.native("$3.50", sample_rate=24000, normalize=switch == "on")
    assert b"".join(audio) == expected.audio
