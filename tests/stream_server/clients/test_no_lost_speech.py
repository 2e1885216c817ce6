"""Pipecat and LiveKit hear every reply whole, though the server is slow or is being replaced."""

import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import aiohttp
import httpx
import pipecat_agent
import pytest
from calls import open_socket, speech_request
from listening import eventually
from livekit.agents import APIConnectOptions
from livekit.plugins import cartesia, deepgram, elevenlabs
from peers import FLUSH, speak
from pipecat.frames.frames import TTSAudioRawFrame, TTSStoppedFrame
from pipecat_agent import RATE, audio_of, of
from proxy import needs_nginx, nginx
from serving import running
from stoppable import stoppable
from tone import ToneModel, tone_service

from legato.stream_server.client import Client

pytestmark = pytest.mark.anyio

SENTENCES = ("The first sentence is here.", "The second follows it closely.")
TEXT = " ".join(SENTENCES)
PIPECAT = (pipecat_agent.cartesia, pipecat_agent.elevenlabs, pipecat_agent.deepgram)
# Longer than Pipecat waits. LiveKit is told to wait no longer than Pipecat.
STALL, LIVEKIT_TIMEOUT = 3.4, 3.0


def at(url):
    return SimpleNamespace(url=url, ws=url.replace("http", "ws"), key="key")


def livekit_plugins(url, session):
    common = {"api_key": "key", "http_session": session}
    return [
        cartesia.TTS(base_url=url, **common),
        deepgram.TTS(base_url=f"{url}/v1/speak", **common),
        elevenlabs.TTS(base_url=f"{url}/v1", encoding="pcm_24000", **common),
        elevenlabs.TTS(base_url=f"{url}/v1", **common),  # MP3
    ]


async def livekit_seconds(tts, **options):
    async with tts.stream(conn_options=APIConnectOptions(**options)) as stream:
        stream.push_text(TEXT)
        stream.end_input()
        return sum([audio.frame.duration async for audio in stream])


def has_seen_the_close(tts):
    """LiveKit's ElevenLabs plugin never ends a turn that it begins just as the close arrives."""
    return tts._TTS__current_connection._closed


async def pipecat_turn(agent):
    """The frames of a turn. Pipecat's Deepgram service reports any close as an error."""
    frames = []
    async with asyncio.timeout(30):
        while not of(frames, TTSStoppedFrame):
            frames.append(await agent.frames.get())
    return frames


class SlowModel(ToneModel):
    """Makes no progress on a sentence with the word ``stuck_at``."""

    stuck_at = None

    def step(self, generations, most=None):
        return super().step([g for g in generations if self.stuck_at not in g.words], most)


@pytest.mark.real_time
async def test_a_long_wait_before_or_between_sentences_loses_nothing(caplog):
    models = [SlowModel(step_seconds=0.002) for _ in range(2)]
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession())
        agents, plugins = [], []
        for model, word in zip(models, ("first", "second"), strict=True):
            url = stack.enter_context(
                running(stack.enter_context(tone_service(model, max_streams=16)))
            )
            whole = speak(url, SENTENCES[0], FLUSH, SENTENCES[1]).audio
            model.stuck_at = word
            pipelines = [pipecat_agent.running(service(at(url))) for service in PIPECAT]
            agents += [await stack.enter_async_context(each) for each in pipelines]
            plugins += [await stack.enter_async_context(p) for p in livekit_plugins(url, session)]
        for agent in agents:
            await agent.reply(TEXT)
        heard = asyncio.gather(
            *(livekit_seconds(tts, max_retry=0, timeout=LIVEKIT_TIMEOUT) for tts in plugins)
        )
        turns = [await agent.until(TTSAudioRawFrame) for agent in agents[3:]]
        await asyncio.sleep(STALL)
        for model in models:
            model.stuck_at = None
        for agent, start in zip(agents, [[], [], [], *turns], strict=True):
            assert len(audio_of(start + await agent.until(TTSStoppedFrame))) == len(whole)
        assert await heard == pytest.approx([len(whole) / 2 / RATE] * len(plugins), abs=0.25)
    assert not [
        r for r in caplog.records if r.name.startswith("livekit") and r.levelname != "DEBUG"
    ]


@needs_nginx
@pytest.mark.parametrize("without", [(), ("proxy_next_upstream",)], ids=["example", "plain nginx"])
async def test_a_rolling_restart_behind_nginx_loses_no_turn(tmp_path, without):
    async with AsyncExitStack() as stack:
        old, new = (stack.enter_context(stoppable()) for _ in range(2))
        whole = speak(old.url, SENTENCES[0], FLUSH, SENTENCES[1]).audio
        # Everyone goes to the old server for as long as it will have them.
        upstreams = [old.url, f"{new.url} backup"]
        url = stack.enter_context(nginx(tmp_path, upstreams, without=without))
        enter = stack.enter_async_context
        plugins = [
            await enter(p) for p in livekit_plugins(url, await enter(aiohttp.ClientSession()))
        ]
        services = [service(at(url)) for service in PIPECAT]
        connections = []
        for service in services:
            service.add_event_handler("on_connected", connections.append)
        agents = [await enter(pipecat_agent.running(service)) for service in services]
        client = await enter(Client(url))
        await client.configure(speed=2)

        async def everyone_takes_a_turn():
            for agent in agents:
                await agent.reply(TEXT)
            own, *heard = await asyncio.gather(
                client.synthesize(TEXT), *map(livekit_seconds, plugins)
            )
            assert len(own) == pytest.approx(len(whole) / 2, rel=0.05)
            assert heard == pytest.approx([len(whole) / 2 / RATE] * len(plugins), abs=0.25)
            for agent in agents:
                assert len(audio_of(await pipecat_turn(agent))) == len(whole)

        with open_socket(old.url) as lingering:
            lingering.send(type="text", text="This keeps the old server draining")
            old.model.running.clear()
            turns = asyncio.create_task(everyone_takes_a_turn())
            await eventually(lambda: old.service.active == 2 + len(agents) + len(plugins))
            old.stop()
            await eventually(old.is_draining)
            old.model.running.set()
            await turns
            await eventually(lambda: len(connections) == 2 * len(agents))
            await eventually(lambda: old.callers() == 1)
            await eventually(lambda: all(map(has_seen_the_close, plugins[2:])))
            await everyone_takes_a_turn()
            assert new.service.stats.total("completed") == 1 + len(agents) + len(plugins)
            if not without:
                body = speech_request(TEXT)
                assert httpx.post(f"{url}/v1/audio/speech", json=body).status_code == 200  # noqa: ASYNC210
            assert not old.has_stopped()
        await eventually(old.has_stopped)
