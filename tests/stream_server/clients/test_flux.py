"""Deepgram's ``/v2/speak`` with its three clients, and its refusals as Pipecat shows them."""

from types import SimpleNamespace

import aiohttp
import anyio
import pytest
from deepgram import DeepgramClient, DeepgramClientEnvironment
from deepgram.speak.v2.types import SpeakV2Configure, SpeakV2Interrupt, SpeakV2Speak
from livekit.agents import APIConnectOptions
from livekit.plugins.deepgram import TTSv2
from peers import wait_for
from pipecat.frames.frames import InterruptionFrame, TTSAudioRawFrame, TTSStoppedFrame
from pipecat.services.deepgram.flux.tts import DeepgramFluxTTSService
from pipecat.services.deepgram.tts import DeepgramTTSService
from pipecat_agent import RATE, audio_of, running

TEXT, STOCK = "Your order ships at noon.", "flux-alexis-en"


def sdk(legato):
    ws, url = legato.ws, legato.url
    where = DeepgramClientEnvironment(base=url, production=ws, agent=ws, agent_rest=url)
    return DeepgramClient(api_key=legato.key, environment=where).speak.v2


def until(socket, kind):
    """The audio before a message of that type, and the message."""
    audio = b""
    while isinstance(reply := socket.recv(), bytes) or reply.type != kind:
        audio += reply if isinstance(reply, bytes) else b""
    return audio, reply


def test_the_sdk_learns_what_was_heard_and_changes_speed(legato):
    expected = legato.native(TEXT, sample_rate=24000)
    faster = legato.native(TEXT, sample_rate=24000, speed=1.25).audio
    with sdk(legato).connect(model=STOCK) as socket:
        assert socket.recv().type == "Connected"
        for _ in range(2):
            socket.send_speak(SpeakV2Speak(text=TEXT))
            socket.send_flush()
            audio, turn = until(socket, "SpeechMetadata")
            assert (audio, turn.input_character_count) == (expected.audio, len(TEXT))
        played = turn.audio_duration_ms + round(1000 * expected.words[1]["end"]) + 10
        socket.send_interrupt(SpeakV2Interrupt(playback_offset={"value": played}))
        cut = socket.recv()
        assert (cut.text_spoken, cut.text_remaining) == ("Your order", " ships at noon.")
        assert cut.metadata.speech_id == turn.speech_id
        socket.send_interrupt()
        assert socket.recv().code == "NO_ACTIVE_SPEECH"
        socket.send_configure(SpeakV2Configure(speed=1.25))
        socket.send_configure(SpeakV2Configure(speed=99))
        assert (socket.recv().applied.speed, socket.recv().code) == (1.25, "SPEED_OUT_OF_RANGE")
        socket.send_speak(SpeakV2Speak(text=TEXT))
        socket.send_close()
        audio, session = until(socket, "SessionMetadata")
    assert audio == faster
    assert session.total_audio_duration_ms == pytest.approx(played + len(faster) / 48, abs=1)


def test_post_takes_a_pause(legato):
    form = {"model": STOCK, "encoding": "linear16", "container": "none"}
    audio = b"".join(sdk(legato).audio.generate(text=r"One. \{pause:500ms\} Two.", **form))
    assert audio == legato.native('One. <break time="500ms"/> Two.', sample_rate=24000).audio


@pytest.mark.anyio
async def test_pipecat_interrupts_and_the_next_turn_is_clean(legato):
    expected = legato.native(TEXT, sample_rate=RATE).audio
    tts = DeepgramFluxTTSService(url=f"{legato.ws}/v2/speak", api_key=legato.key)
    async with running(tts) as agent:
        await agent.reply(f"{'and so it goes on, ' * 12}without end. " * 5, complete=False)
        await agent.until(TTSAudioRawFrame)
        await agent.worker.queue_frame(InterruptionFrame())
        await agent.until(InterruptionFrame)
        await anyio.to_thread.run_sync(wait_for, lambda: not legato.service.active)
        await agent.reply(TEXT)
        assert audio_of(await agent.until(TTSStoppedFrame)) == expected


@pytest.mark.anyio
async def test_livekit_speaks_two_turns_on_one_socket(legato):
    expected = legato.native(TEXT, sample_rate=24000).audio
    address = {"base_url": f"{legato.url}/v2/speak", "api_key": legato.key}
    async with aiohttp.ClientSession() as session, TTSv2(**address, http_session=session) as tts:
        for _ in range(2):
            async with tts.stream(conn_options=APIConnectOptions(0, timeout=60)) as stream:
                stream.push_text(TEXT)
                stream.end_input()
                audio = b"".join([each.frame.data.tobytes() async for each in stream])
            assert audio.rstrip(b"\0") == expected.rstrip(b"\0")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("key", "voice", "words"), [("wrong", STOCK, "key is wrong"), (None, "ljspeach", "ljspeach")]
)
async def test_pipecat_shows_why_it_was_refused(legato, key, voice, words):
    settings = DeepgramTTSService.Settings(voice=voice)
    tts = DeepgramTTSService(base_url=legato.ws, api_key=key or legato.key, settings=settings)
    shown = SimpleNamespace(error="", event=anyio.Event())

    @tts.event_handler("on_connection_error")
    async def note(_, error):
        shown.error = error
        shown.event.set()

    async with running(tts):
        with anyio.fail_after(60):
            await shown.event.wait()
    assert shown.error.startswith("Deepgram refused the connection")
    assert words in shown.error
