import pytest
from deepgram import DeepgramClient, DeepgramClientEnvironment
from deepgram.core.api_error import ApiError
from deepgram.speak.v1.types import SpeakV1Text

TEXT = "Your order of $18.40 ships at noon."
TOKENS = ["Your", " order", " of", " $", "18", ".", "40", " ships", " at", " noon", "."]
STOCK = "aura-2-thalia-en"


def connect(legato, key):
    environment = DeepgramClientEnvironment(
        base=legato.url, production=legato.ws, agent=legato.ws, agent_rest=legato.url
    )
    return DeepgramClient(api_key=key, environment=environment).speak.v1


@pytest.fixture
def speak(legato):
    return connect(legato, legato.key)


def test_a_cleared_turn_then_a_whole_one(legato, speak):
    with speak.connect(model=STOCK, encoding="linear16", sample_rate="16000") as socket:
        assert socket.recv().model_name == legato.service.voices()[0].id
        socket.send_text(SpeakV1Text(text=f"{TEXT} " * 500))
        socket.send_flush()
        assert isinstance(socket.recv(), bytes)
        socket.send_clear()
        while isinstance(answer := socket.recv(), bytes):
            pass
        assert answer.type == "Cleared"
        for token in TOKENS:
            socket.send_text(SpeakV1Text(text=token))
        socket.send_flush()
        socket.send_close()
        *audio, flushed = socket
    assert flushed.type == "Flushed"
    assert b"".join(audio) == legato.native(TEXT, sample_rate=16000).audio


def test_post(legato, speak, sounds_like):
    raw = speak.audio.generate(text=TEXT, model=STOCK, encoding="alaw", container="none")
    assert b"".join(raw) == legato.native(TEXT, encoding="alaw", sample_rate=8000).audio
    mp3 = b"".join(speak.audio.generate(text=TEXT, bit_rate=48000))
    sounds_like(mp3, legato.native(TEXT).audio, 22050)


def test_errors_reach_the_caller(legato, speak):
    with speak.connect(model="ljspeach") as socket:
        assert socket.recv().code == "unknown_voice"
    with pytest.raises(ApiError) as refusal:
        next(speak.audio.generate(text=TEXT, model="ljspeach"))
    assert refusal.value.body["err_code"] == "unknown_voice"
    with pytest.raises(ApiError) as refusal:
        next(connect(legato, "wrong").audio.generate(text=TEXT))
    assert refusal.value.status_code == 401


def test_nothing_to_say(speak, wordless, is_brief_silence):
    with speak.connect(model=STOCK, encoding="linear16", sample_rate="16000") as socket:
        socket.send_flush()
        socket.send_text(SpeakV1Text(text=wordless))
        socket.send_flush()
        socket.send_close()
        _, after_no_text, audio, flushed = socket
    assert (after_no_text.type, audio, flushed.type) == ("Flushed", bytes(3200), "Flushed")
    assert is_brief_silence(b"".join(speak.audio.generate(text=wordless)))
