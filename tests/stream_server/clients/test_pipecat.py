import anyio
import pytest
from peers import FLUSH, speak, wait_for
from pipecat.frames.frames import (
    ErrorFrame,
    InterruptionFrame,
    TTSAudioRawFrame,
    TTSStoppedFrame,
    TTSTextFrame,
)
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.services.elevenlabs.tts import ElevenLabsTTSService
from pipecat_agent import RATE, audio_of, cartesia, deepgram, elevenlabs, of, running

pytestmark = pytest.mark.anyio

SENTENCES = ("Your order of $18.40 ships at noon.", "Please be at home.")
TEXT = " ".join(SENTENCES)


@pytest.mark.parametrize("service", [cartesia, elevenlabs])
async def test_a_turn_has_its_audio_and_word_times(legato, service):
    expected = legato.native(SENTENCES[0], FLUSH, SENTENCES[1], FLUSH, sample_rate=RATE)
    async with running(service(legato)) as agent:
        await agent.reply(TEXT)
        frames = await agent.until(TTSStoppedFrame)
    assert audio_of(frames) == expected.audio
    words = of(frames, TTSTextFrame)
    assert [word.text for word in words] == TEXT.split()
    first = expected.words[0]["start"]
    assert [(word.pts - words[0].pts) / 1e9 for word in words] == pytest.approx(
        [word["start"] - first for word in expected.words], abs=0.002
    )


@pytest.mark.parametrize("complete", [False, True], ids=["in mid-reply", "after the last token"])
@pytest.mark.parametrize("service", [cartesia, elevenlabs, deepgram])
async def test_an_interruption_stops_the_server_and_the_next_turn_is_clean(
    legato, service, complete
):
    stats = legato.service.stats
    expected = legato.native(SENTENCES[1], sample_rate=RATE).audio
    async with running(service(legato)) as agent:
        cancelled = stats.total("cancelled")
        await agent.reply(f"{'and so it goes on, ' * 12}without end. " * 20, complete=complete)
        await agent.until(TTSAudioRawFrame)
        await agent.worker.queue_frame(InterruptionFrame())
        await agent.until(InterruptionFrame)
        await anyio.to_thread.run_sync(wait_for, lambda: not legato.service.active)
        assert stats.total("cancelled") == cancelled + 1

        await agent.reply(SENTENCES[1])
        frames = await agent.until(TTSStoppedFrame)
    assert audio_of(frames) == expected


async def test_a_mistyped_voice_is_reported(legato):
    async with running(cartesia(legato, voice="ljspeach")) as agent:
        await agent.reply(TEXT)
        assert "ljspeach" in (await agent.until(ErrorFrame))[-1].error


@pytest.mark.parametrize("service", [cartesia, elevenlabs, deepgram])
async def test_turns_with_nothing_to_say_end_and_the_next_is_spoken(legato, service):
    """Pipecat gives a service up for good after three turns with no audio."""
    async with running(service(legato)) as agent:
        for text in ("🎉", "---", "👍 👍"):
            await agent.reply(text)
            assert audio_of(await agent.until(TTSStoppedFrame)) == bytes(4800)
        await agent.reply(SENTENCES[1])
        frames = await agent.until(TTSStoppedFrame)
    assert audio_of(frames) == legato.native(SENTENCES[1], sample_rate=RATE).audio


def elevenlabs_with_ssml(legato):
    settings = ElevenLabsTTSService.Settings(voice="JBFqnCBsd6RMkjVDRZzb", model="eleven_flash_v2")
    return ElevenLabsTTSService(
        url=legato.ws, api_key=legato.key, settings=settings, enable_ssml_parsing=True
    )


@pytest.mark.parametrize("service", [cartesia, elevenlabs_with_ssml, deepgram])
async def test_a_pronunciation_is_said_as_its_phonemes(legato, service):
    text = "Take the Metformin, please."
    marked = 'Take the <phoneme ph="mɛtˈfɔɹmɪn">Metformin</phoneme>, please.'
    expected = legato.native(marked, sample_rate=RATE)
    tts = service(legato)
    tts.add_text_transformer(tts.pronunciation_transform_ipa({"Metformin": "mɛtˈfɔɹmɪn"}))
    async with running(tts) as agent:
        await agent.reply(text)
        frames = await agent.until(TTSStoppedFrame)
    assert audio_of(frames) == expected.audio != legato.native(text, sample_rate=RATE).audio
    kept = [
        word.raw_text or word.text for word in of(frames, TTSTextFrame) if word.append_to_context
    ]
    assert " ".join(kept).split() == text.split()


async def test_cartesias_tags_are_obeyed_and_its_words_still_match(legato):
    tags = CartesiaTTSService
    text = (
        f"{tags.EMOTION_TAG('sad')} {tags.SPEED_TAG(1.5)} {tags.VOLUME_TAG(0.5)} It is "
        f"{tags.SPELL('A1')} {tags.PAUSE_TAG(0.5)} now."
    )
    expected = legato.native(
        '<prosody rate="150%" volume="50%">It is <say-as interpret-as="characters">A1</say-as>'
        '<break time="500ms"/>now.',
        sample_rate=RATE,
    )
    async with running(cartesia(legato)) as agent:
        await agent.reply(text)
        frames = await agent.until(TTSStoppedFrame)
    assert audio_of(frames) == expected.audio
    words = of(frames, TTSTextFrame)
    assert (words[-1].pts - words[0].pts) / 1e9 == pytest.approx(
        expected.words[-1]["start"] - expected.words[0]["start"], abs=0.002
    )


@pytest.mark.parametrize("service", [cartesia, elevenlabs])
async def test_a_model_with_no_word_times_has_its_words_before_the_turn_ends(untimed, service):
    """Only words with times reach the history of a reply that is interrupted."""
    expected = speak(untimed.url, SENTENCES[0], estimate_words=True).words
    async with running(service(untimed)) as agent:
        await agent.reply(TEXT, complete=False)
        words = [(await agent.until(TTSTextFrame))[-1] for _ in expected]
        await agent.worker.queue_frame(InterruptionFrame())
        await agent.until(InterruptionFrame)
    assert [word.text for word in words] == SENTENCES[0].split()
    assert [(word.pts - words[0].pts) / 1e9 for word in words] == pytest.approx(
        [word["start"] for word in expected], abs=0.3
    )
