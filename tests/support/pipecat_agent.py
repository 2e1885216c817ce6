"""Unmodified Pipecat services in a pipeline."""

import asyncio
from contextlib import asynccontextmanager

import anyio
from pipecat.frames.frames import (
    EndFrame,
    ErrorFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
    TTSAudioRawFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.services.deepgram.tts import DeepgramTTSService
from pipecat.services.elevenlabs.tts import ElevenLabsTTSService
from pipecat.tests.utils import QueuedFrameProcessor
from pipecat.workers.runner import WorkerRunner

RATE = 24000


def cartesia(legato, voice="71a7ad14-091c-4e8e-a314-022ece01c121"):
    settings = CartesiaTTSService.Settings(voice=voice)
    url = f"{legato.ws}/tts/websocket"
    return CartesiaTTSService(url=url, api_key=legato.key, settings=settings)


def elevenlabs(legato):
    settings = ElevenLabsTTSService.Settings(voice="JBFqnCBsd6RMkjVDRZzb")
    return ElevenLabsTTSService(url=legato.ws, api_key=legato.key, settings=settings)


def deepgram(legato):
    return DeepgramTTSService(base_url=legato.ws, api_key=legato.key)


class Agent:
    """A pipeline with the service in the middle, driven as a language model would."""

    def __init__(self, tts):
        self.frames = asyncio.Queue()
        before, after = (
            QueuedFrameProcessor(queue=self.frames, queue_direction=direction)
            for direction in (FrameDirection.UPSTREAM, FrameDirection.DOWNSTREAM)
        )
        params = PipelineParams(audio_out_sample_rate=RATE)
        self.worker = PipelineWorker(
            Pipeline([before, tts, after]), params=params, enable_rtvi=False
        )

    async def reply(self, text, *, complete=True):
        tokens = [LLMTextFrame(f"{word} ") for word in text.split()]
        end = [LLMFullResponseEndFrame()] if complete else []
        await self.worker.queue_frames([LLMFullResponseStartFrame(), *tokens, *end])

    async def until(self, kind):
        frames = []
        with anyio.fail_after(60):
            while not (frames and isinstance(frames[-1], kind)):
                frames.append(await self.frames.get())
        assert kind is ErrorFrame or not of(frames, ErrorFrame)
        return frames


@asynccontextmanager
async def running(tts):
    agent, runner = Agent(tts), WorkerRunner(handle_sigint=False)
    await runner.add_workers(agent.worker)
    task = asyncio.create_task(runner.run())
    try:
        yield agent
        await agent.worker.queue_frame(EndFrame())
    except BaseException:
        # An end would wait for speech that may never come, and hide the failure.
        await agent.worker.cancel()
        raise
    finally:
        await task


def of(frames, kind):
    return [frame for frame in frames if isinstance(frame, kind)]


def audio_of(frames):
    return b"".join(frame.audio for frame in of(frames, TTSAudioRawFrame))
