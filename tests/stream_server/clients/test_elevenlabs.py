from base64 import b64decode

import pytest
import trustme
from elevenlabs import ElevenLabs, VoiceSettings
from elevenlabs.core.api_error import ApiError
from serving import running

from legato.stream_server.config import ServerConfig

TEXT = "Your order of $18.40 ships at noon. Thank you."
TOKENS = [
    "Your",
    " order",
    " of",
    " $",
    "18",
    ".",
    "40",
    " ships",
    " at",
    " noon",
    ".",
    " Thank",
    " you",
    ".",
]
STOCK = "JBFqnCBsd6RMkjVDRZzb"


@pytest.fixture
def client(legato):
    return ElevenLabs(base_url=legato.url, api_key=legato.key)


def word_starts(alignments):
    spelled = "".join(character for times in alignments for character in times.characters)
    starts = [start for times in alignments for start in times.character_start_times_seconds]
    firsts = [start for n, start in enumerate(starts) if f" {spelled}"[n] == " "]
    return list(zip(spelled.split(), firsts, strict=True))


def test_convert_and_stream(legato, client, sounds_like):
    mp3 = b"".join(client.text_to_speech.convert(STOCK, text=TEXT, model_id="eleven_flash_v2_5"))
    sounds_like(mp3, legato.native(TEXT, sample_rate=44100).audio, 44100)
    phone = client.text_to_speech.stream(
        STOCK, text=TEXT, output_format="ulaw_8000", seed=3, voice_settings=VoiceSettings(speed=1.1)
    )
    expected = legato.native(TEXT, encoding="mulaw", sample_rate=8000, seed=3, speed=1.1)
    assert b"".join(phone) == expected.audio


@pytest.mark.parametrize("streamed", [False, True])
def test_timestamps(legato, client, streamed):
    request = {"voice_id": STOCK, "text": TEXT, "output_format": "pcm_22050"}
    if streamed:
        parts = list(client.text_to_speech.stream_with_timestamps(**request))
    else:
        parts = [client.text_to_speech.convert_with_timestamps(**request)]
    expected = legato.native(TEXT)
    assert b"".join(b64decode(part.audio_base_64) for part in parts) == expected.audio
    assert word_starts([part.alignment for part in parts if part.alignment]) == [
        (word["text"], pytest.approx(word["start"], abs=1e-3)) for word in expected.words
    ]


@pytest.mark.parametrize("streamed", [False, True])
def test_alignments_are_the_input_and_what_was_spoken(legato, client, streamed):
    text = f' **Pay**  $5 🎉 [sighs] <break time="0.2s"/>now.\n\n<think>{"Hm. " * 300}</think>Bye.'
    request = {"voice_id": STOCK, "text": text, "output_format": "pcm_22050"}
    if streamed:
        parts = list(client.text_to_speech.stream_with_timestamps(**request))
    else:
        parts = [client.text_to_speech.convert_with_timestamps(**request)]

    def series(name, field):
        found = filter(None, (getattr(part, name) for part in parts))
        return [each for times in found for each in getattr(times, field)]

    assert series("alignment", "characters") == list(text)
    assert series("normalized_alignment", "characters") == list("Pay five dollars now. Bye.")
    for name in ("alignment", "normalized_alignment"):
        starts, ends = (
            series(name, f"character_{edge}_times_seconds") for edge in ("start", "end")
        )
        edges = [edge for span in zip(starts, ends, strict=True) for edge in span]
        assert edges == sorted(edges)
    words = legato.native(text).words
    starts = series("alignment", "character_start_times_seconds")
    expected = pytest.approx([word["start"] for word in words], abs=1e-3)
    assert [starts[word["offset"]] for word in words] == expected
    spoken = word_starts([p.normalized_alignment for p in parts if p.normalized_alignment])
    assert [start for word, start in spoken if word != "dollars"] == expected


def test_nothing_to_say(client, wordless, is_brief_silence):
    speech = client.text_to_speech
    assert is_brief_silence(b"".join(speech.convert(STOCK, text=wordless)))
    timed = speech.convert_with_timestamps(STOCK, text=wordless)
    assert is_brief_silence(b64decode(timed.audio_base_64))
    (line,) = speech.stream_with_timestamps(STOCK, text=wordless, output_format="pcm_16000")
    assert b64decode(line.audio_base_64) == bytes(3200)


def test_the_voice_list(legato, client):
    assert client.voices.get_all().voices[0].voice_id == legato.service.voices()[0].id


def test_an_http_error_has_a_detail(client):
    with pytest.raises(ApiError) as refusal:
        next(client.text_to_speech.convert("ljspeach", text=TEXT))
    assert refusal.value.body["detail"]["status"] == "unknown_voice"


def test_realtime_over_tls(legato, sounds_like, is_brief_silence, tmp_path, monkeypatch):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    config = ServerConfig(api_key=legato.key, tls_cert=pem, tls_key=pem)
    with running(legato.service, config) as url:
        realtime = ElevenLabs(base_url=url, api_key=legato.key).text_to_speech.convert_realtime
        mp3 = b"".join(realtime(STOCK, text=iter(TOKENS)))
        assert is_brief_silence(b"".join(realtime(STOCK, text=iter(["🎉"]))))
        with pytest.raises(ApiError) as refusal:
            list(realtime(STOCK, text=iter(["Hello."]), voice_settings=VoiceSettings(speed=9)))
    sounds_like(mp3, legato.native(TEXT, sample_rate=44100).audio, 44100)
    assert "speed" in str(refusal.value.body)


def test_language_code(legato, client):
    heard = client.text_to_speech.convert(
        STOCK, text="3", output_format="pcm_22050", language_code="de"
    )
    assert b"".join(heard) == legato.native("drei").audio
