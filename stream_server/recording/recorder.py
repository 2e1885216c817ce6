"""Writes one utterance into an audio file, and its subtitles into another."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, TypeVar, get_args

from ...codecs.audio.formats import AudioFormat, Container, Encoding
from ...codecs.audio.pcm import decode
from ...errors import BadInputError, BadOptionError, GenerationError
from ...session.events import Audio, Done, Event, Segment, Words
from .output import open_output
from .player import Player
from .sink import Encoder, Leveller, M4aEncoder, RateChanger, Sink
from .subtitles import SUBTITLE_FORMATS, Subtitles

FileFormat: TypeAlias = Container | Literal["m4a"]
T = TypeVar("T")

FILE_FORMATS: tuple[FileFormat, ...] = (*get_args(Container), "m4a")
MIN_LOUDNESS, MAX_LOUDNESS = -50, -5

_BY_EXTENSION: Mapping[str, FileFormat] = {
    "": "wav",
    **{f".{name}": name for name in FILE_FORMATS},
    ".m4b": "m4a",
    ".ogg": "opus",
    ".pcm": "raw",
}
# Opus has no mode for the rate of most voices.
_OPUS_RATE = 48_000


class Recorder:
    """Making one checks the request, and entering it opens the files, before any speech is made.

    A ``path`` of ``None`` is standard output, and a ``Player`` takes the place of a file. The files
    appear as the ``with`` block ends well.
    """

    def __init__(
        self,
        path: str | PathLike[str] | Player | None,
        *,
        file_format: FileFormat | None = None,
        sample_rate: int | None = None,
        encoding: Encoding | None = None,
        subtitles: str | PathLike[str] | None = None,
        loudness: float | None = None,
    ) -> None:
        self._player = path if isinstance(path, Player) else None
        self._path = None if path is None or isinstance(path, Player) else Path(path).expanduser()
        self._format = file_format or _by_extension(self._path or Path(), _BY_EXTENSION, "audio")
        self._sample_rate = sample_rate or (_OPUS_RATE if self._format == "opus" else None)
        self._encoding = encoding
        self._subtitles = None
        if subtitles is not None:
            file = Path(subtitles).expanduser()
            self._subtitles = file, _by_extension(file, SUBTITLE_FORMATS, "subtitle")
            if self._path and os.path.realpath(file) == os.path.realpath(self._path):
                raise BadOptionError("subtitles", "they would replace the audio file")
        if loudness is not None and not MIN_LOUDNESS <= loudness <= MAX_LOUDNESS:
            raise BadOptionError(
                "loudness", f"must be from {MIN_LOUDNESS} to {MAX_LOUDNESS} LUFS, such as -16"
            )
        self._loudness = loudness

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._captions = None
            if self._subtitles:
                file, style = self._subtitles
                self._captions = Subtitles(stack.enter_context(open_output(file)).stream, style)
            self._output = None if self._player else stack.enter_context(open_output(self._path))
            self._stack = stack.pop_all()
        # One thread keeps to one heap, where a pool's would each grow their own.
        self._thread = ThreadPoolExecutor(1, "recorder")
        return self

    def __exit__(self, *error: Any) -> None:
        try:
            self._thread.shutdown()  # A step that was given up on may still be using the files.
        finally:
            self._stack.__exit__(*error)

    async def record(
        self, events: AsyncIterable[Event], given: AudioFormat, source: str = "the text"
    ) -> Done:
        """Write an utterance whose audio comes as ``given``, and return its last event."""
        loop = asyncio.get_running_loop()
        sink, done = await loop.run_in_executor(self._thread, self._sink, given), None

        def take(event: Event) -> None:
            if isinstance(event, Audio):
                samples = decode(event.data, given.encoding)
                sink.write(samples)
                if self._captions:
                    self._captions.hear(samples, given.sample_rate)
            elif self._captions and isinstance(event, Segment | Words | Done):
                self._captions.follow(event)

        async for event in events:
            await loop.run_in_executor(self._thread, take, event)
            done = event if isinstance(event, Done) else None
        if done is None:
            raise GenerationError("the utterance was cancelled, so nothing was saved")
        if not done.samples:
            raise BadInputError(f"{source} holds no words; there is nothing to say")
        steps = sink.finish()
        while await loop.run_in_executor(self._thread, next, steps, steps) is not steps:
            pass
        return done

    def _sink(self, given: AudioFormat) -> Sink:
        rate, output = self._sample_rate or given.sample_rate, self._output
        coded_as = AudioFormat(rate, container="aac" if self._format == "m4a" else self._format)
        if not coded_as.compressed:
            coded_as = replace(coded_as, encoding=self._encoding or given.encoding)
        sink: Sink
        if not output:
            assert self._player
            sink = self._stack.enter_context(closing(self._player.start(rate)))
        elif self._format == "m4a":
            sink = self._stack.enter_context(closing(M4aEncoder(output, rate)))
        else:
            sink = Encoder(output.stream, coded_as)
        if self._loudness is not None:
            # Beside the output, since the temporary folder is often kept in memory.
            folder = output.draft.parent if output and output.draft else None
            spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            sink = Leveller(self._loudness, coded_as, self._stack.enter_context(spool), sink)
        return sink if rate == given.sample_rate else RateChanger(given.sample_rate, rate, sink)


def _by_extension(path: Path, formats: Mapping[str, T], kind: str) -> T:
    if (extension := path.suffix.lower()) not in formats:
        known = ", ".join(filter(None, formats))
        raise BadInputError(f"{path.name} names no {kind} format; end it in one of {known}")
    return formats[extension]
