"""Sinks take an utterance's samples as they come, each passing them on to the next or to a file."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from typing import IO, BinaryIO, Protocol

import numpy as np

from ...codecs.audio.formats import AudioFormat
from ...codecs.audio.pcm import Samples, limit
from ...codecs.audio.resampler import Resampler
from ...codecs.audio.writer import AudioWriter
from .output import Output

# FFmpeg's filters keep some eighty times a block in their pools.
_BLOCK_BYTES = 1 << 16


class Sink(Protocol):
    def write(self, samples: Samples) -> None: ...

    def finish(self) -> Iterator[None]:
        """Work through it to end the audio. It yields often, so that a caller can give up."""


class Encoder:
    """Writes any of the formats that can also be streamed."""

    def __init__(self, stream: BinaryIO, audio_format: AudioFormat) -> None:
        self._stream = stream
        self._writer = AudioWriter(audio_format.sample_rate, audio_format)
        self._start = stream.tell() if _can_rewrite(stream) else None

    def write(self, samples: Samples) -> None:
        _emit(self._stream, self._writer.write(samples).data)

    def finish(self) -> Iterator[None]:
        _emit(self._stream, self._writer.finish().data)
        # A streamed header cannot state the length, without which some readers refuse a file.
        if self._start is not None:
            end = self._stream.tell()
            self._stream.seek(self._start)
            self._stream.write(self._writer.sized_header())
            self._stream.seek(end)
        yield


class M4aEncoder:
    def __init__(self, output: Output, sample_rate: int) -> None:
        from ...codecs.audio.compressed import Compressor

        self._stream = output.stream
        self._compressor = Compressor.m4a(sample_rate, output.draft)

    def write(self, samples: Samples) -> None:
        _emit(self._stream, self._compressor.write(limit(samples)))

    def finish(self) -> Iterator[None]:
        _emit(self._stream, self._compressor.finish())
        yield

    def close(self) -> None:
        self._compressor.abandon()


class RateChanger:
    def __init__(self, source_rate: int, target_rate: int, sink: Sink) -> None:
        self._resampler = Resampler(source_rate, target_rate)
        self._sink = sink

    def write(self, samples: Samples) -> None:
        self._sink.write(self._resampler.push(samples))

    def finish(self) -> Iterator[None]:
        self._sink.write(self._resampler.drain())
        yield from self._sink.finish()


class Leveller:
    """Keeps all the audio in ``spool``, since its loudness is known only at its end."""

    def __init__(
        self, loudness: float, coded_as: AudioFormat, spool: IO[bytes], sink: Sink
    ) -> None:
        self._loudness = loudness
        self._coded_as = coded_as
        self._spool = spool
        self._sink = sink

    def write(self, samples: Samples) -> None:
        self._spool.write(samples.tobytes())

    def finish(self) -> Iterator[None]:
        from ...codecs.audio.loudness import at_loudness

        for samples in at_loudness(self._blocks, self._coded_as, self._loudness):
            self._sink.write(samples)
            yield
        yield from self._sink.finish()

    def _blocks(self) -> Iterator[Samples]:
        self._spool.seek(0)
        while data := self._spool.read(_BLOCK_BYTES):
            yield np.frombuffer(data, np.float32)


def _emit(stream: BinaryIO, data: bytes) -> None:
    try:
        stream.write(data)
        stream.flush()  # A player at the end of a pipe is waiting for it.
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # its word for a closed pipe
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def _can_rewrite(stream: BinaryIO) -> bool:
    if sys.platform != "win32":
        import fcntl

        # After the shell's >>, every write goes to the end, wherever it was aimed.
        if fcntl.fcntl(stream, fcntl.F_GETFL) & os.O_APPEND:
            return False
    # On Windows, a pipe claims that it can seek.
    return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
