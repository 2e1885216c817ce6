"""A Pipecat pipeline whose voice is Legato, through Pipecat's own Cartesia service.

    pip install pipecat-ai
    legato serve &
    python examples/pipecat_pipeline.py reply.wav

In an agent, `legato_tts()` goes between the LLM and `transport.output()`.
"""

import argparse
import asyncio
import os
import wave

from pipecat.frames.frames import (
    EndFrame,
    Frame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
    TTSAudioRawFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.workers.runner import WorkerRunner

REPLY = "Your table is booked for 7:30 tonight. The deposit comes to $18.40, and it is refundable."
SAMPLE_RATE = 24_000


def legato_tts(url: str) -> CartesiaTTSService:
    return CartesiaTTSService(
        url=f"{url.replace('http', 'ws', 1)}/tts/websocket",
        api_key=os.environ.get("LEGATO_API_KEY", "unused"),
        settings=CartesiaTTSService.Settings(voice="en_US-ljspeech-medium"),
    )


class Recorder(FrameProcessor):
    """Stands where a transport's output would."""

    def __init__(self, file: wave.Wave_write) -> None:
        super().__init__()
        self._file = file

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, TTSAudioRawFrame):
            self._file.writeframes(frame.audio)
        await self.push_frame(frame, direction)


async def main(url: str, output: str) -> None:
    with wave.open(output, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(SAMPLE_RATE)
        worker = PipelineWorker(
            Pipeline([legato_tts(url), Recorder(file)]),
            params=PipelineParams(audio_out_sample_rate=SAMPLE_RATE),
        )
        # The frames that an LLM service would send.
        tokens = [LLMTextFrame(f"{word} ") for word in REPLY.split()]
        await worker.queue_frames(
            [LLMFullResponseStartFrame(), *tokens, LLMFullResponseEndFrame(), EndFrame()]
        )
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(worker)
        await runner.run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Speak through Pipecat into a WAV file.")
    parser.add_argument("output")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.url, arguments.output))
