import aiohttp
import pytest
from livekit.agents import APIConnectOptions, APIError
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT
from livekit.plugins import cartesia, elevenlabs
from peers import FLUSH

pytestmark = pytest.mark.anyio

SENTENCES = ("Your order of $18.40 ships at noon. ", "Please make sure that you are home. ")
TEXT = "".join(SENTENCES)
ONCE = APIConnectOptions(max_retry=0, timeout=60)


@pytest.fixture
async def connect(legato):
    async with aiohttp.ClientSession() as session:
        yield lambda **options: cartesia.TTS(
            base_url=legato.url, api_key=legato.key, http_session=session, **options
        )


def write(stream, text):
    for word in text.split():
        stream.push_text(f"{word} ")
    stream.end_input()


def assert_holds(frames, expected):
    """LiveKit may close a segment with a few milliseconds of silence of its own."""
    audio = b"".join(frame.data.tobytes() for frame in frames)
    assert audio[: len(expected)] == expected
    assert not any(audio[len(expected) :])


async def test_an_abandoned_turn_then_a_whole_one_with_word_times(legato, connect):
    expected = legato.native(SENTENCES[0], FLUSH, SENTENCES[1], FLUSH, sample_rate=24000)
    async with connect() as tts:
        async with tts.stream(conn_options=ONCE) as interrupted:
            write(interrupted, TEXT * 100)
            await anext(interrupted)
        async with tts.stream(conn_options=ONCE) as stream:
            write(stream, TEXT)
            frames = [audio.frame async for audio in stream]
    assert_holds(frames, expected.audio)
    timed = [word for frame in frames for word in frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, [])]
    assert "".join(timed) == TEXT.strip()
    assert [word.start_time for word in timed] == [word["start"] for word in expected.words]


async def test_elevenlabs_transcript_is_what_was_spoken(legato):
    text = "[sighs] Pay $5 for <think>a secret</think> me."
    address = {"base_url": f"{legato.url}/v1", "api_key": legato.key}
    async with (
        aiohttp.ClientSession() as session,
        elevenlabs.TTS(**address, http_session=session) as tts,
        tts.stream(conn_options=ONCE) as stream,
    ):
        write(stream, text)
        frames = [audio.frame async for audio in stream]
    timed = [word for frame in frames for word in frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, [])]
    assert "".join(timed) == "Pay five dollars for me. "
    assert [word.start_time for word in timed if word != "dollars "] == pytest.approx(
        [word["start"] for word in legato.native(text).words], abs=1e-3
    )


async def test_synthesize(legato, connect):
    async with connect() as tts, tts.synthesize(TEXT, conn_options=ONCE) as stream:
        frames = [audio.frame async for audio in stream]
    assert_holds(frames, legato.native(TEXT, sample_rate=24000).audio)


async def test_an_error_is_raised_and_not_taken_for_the_end(connect):
    async with connect(voice="ljspeach") as tts, tts.stream(conn_options=ONCE) as stream:
        write(stream, TEXT)
        with pytest.raises(APIError, match="ljspeach"):
            await anext(stream)


async def test_nothing_to_say_is_no_failure(connect, wordless):
    async with connect() as tts:
        async with tts.stream(conn_options=ONCE) as stream:
            write(stream, wordless)
            assert_holds([audio.frame async for audio in stream], bytes(4800))
        async with tts.synthesize(wordless, conn_options=ONCE) as stream:
            assert_holds([audio.frame async for audio in stream], bytes(4800))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"speed": 1.2, "volume": 0.5, "emotion": "Sad"}, {"speed": 1.2, "volume": 0.5}),
        (
            {"model": "sonic-2-2025-03-07", "api_version": "2024-11-13", "speed": "slow"},
            {"speed": 0.85},
        ),
    ],
)
async def test_language_and_controls(legato, connect, given, meant):
    async with (
        connect(language="fr", **given) as tts,
        tts.synthesize("3", conn_options=ONCE) as out,
    ):
        frames = [audio.frame async for audio in out]
    assert_holds(frames, legato.native("trois", sample_rate=24000, **meant).audio)


async def test_a_model_with_no_word_times_gets_a_timed_transcript(untimed):
    async with (
        aiohttp.ClientSession() as session,
        cartesia.TTS(base_url=untimed.url, api_key=untimed.key, http_session=session) as tts,
        tts.stream(conn_options=ONCE) as stream,
    ):
        write(stream, TEXT)
        frames = [audio.frame async for audio in stream]
    timed = [word for frame in frames for word in frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, [])]
    assert "".join(timed) == TEXT.strip()
