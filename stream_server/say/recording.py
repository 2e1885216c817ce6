"""Speak a source into a stream, showing progress."""

from contextlib import AbstractAsyncContextManager
from typing import BinaryIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from ...codecs.audio.formats import AudioFormat, Container
from ...errors import BadInputError
from ...session.events import Audio, Done, Segment
from .sink import Sink
from .source import Source
from .speech import Speech

_OPUS_RATE = 48_000


async def record(
    opening: AbstractAsyncContextManager[Speech],
    source: Source,
    stream: BinaryIO,
    container: Container,
    sample_rate: int | None,
) -> Done:
    """Write the whole utterance and return its last event."""
    done = Done(samples=0, truncated=False, timings={})
    async with opening as speech:
        # Opus has no mode for the rate of most voices.
        rate = sample_rate or (_OPUS_RATE if container == "opus" else speech.sample_rate)
        sink = Sink(stream, speech.sample_rate, AudioFormat(rate, container=container))
        with _progress(source) as progress:
            task = progress.add_task("Speaking", total=source.length)
            async for event in speech.events:
                match event:
                    case Audio(data):
                        sink.write(data)
                    case Segment(text):
                        source.advance(len(text))
                        progress.advance(task, len(text))
                    case Done():
                        done = event
    if not done.samples:
        raise BadInputError(f"{source.name} holds no words; there is nothing to say")
    sink.finish()
    return done


def _progress(source: Source) -> Progress:
    console = Console(stderr=True)
    return Progress(
        "{task.description}",
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        # A pipe has no length, and a bar would be drawn over text that is being typed.
        disable=source.length is None or not console.is_terminal,
    )
