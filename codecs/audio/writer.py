"""One stream's way out: limit, resample, encode."""

import contextlib
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import pcm
from .formats import AudioFormat
from .pcm import Samples
from .resampler import Resampler

if TYPE_CHECKING:
    from .compressed import Compressor


class Chunk(NamedTuple):
    """Bytes to send, and the samples at the output rate that went in since the last bytes."""

    data: bytes
    samples: int


_NOTHING = Chunk(b"", 0)
# A FLAC stream's first bytes end in its 36-bit count of samples, which is 0 while unknown.
_FLAC_HEAD_BYTES = 26


def preload_compressors() -> None:
    """Load FFmpeg now, so that no stream waits the tenth of a second that this takes."""
    with contextlib.suppress(ImportError):  # PCM works without it
        from . import compressed  # noqa: F401


class AudioWriter:
    """Turns a model's samples into a format's bytes, the same however they are chunked."""

    def __init__(self, source_rate: int, format: AudioFormat) -> None:  # noqa: A002
        self.format = format
        native = source_rate == format.sample_rate
        self._resampler = None if native else Resampler(source_rate, format.sample_rate)
        self._header = pcm.wav_header(format) if format.container == "wav" else b""
        self._compressor: Compressor | None = None
        self._unreported = self._reported = 0
        self._head = b""
        self._flushed = True

    def write(self, samples: Samples) -> Chunk:
        """Take mono samples. The chunk is empty while the resampler or encoder needs more."""
        if not len(samples):
            return _NOTHING
        self._flushed = False
        # Limited first as well, since one NaN would spread over a whole block of the filter.
        samples = pcm.limit(np.asarray(samples, np.float32))
        if self._resampler:
            samples = pcm.limit(self._resampler.push(samples))
        return self._chunk(self._encode(samples))

    def flush(self) -> Chunk:
        """Give all that is held back; the stream goes on.

        Compressed formats can do this only by adding a little silence, which the chunk counts.
        """
        if self._flushed:
            return _NOTHING
        self._flushed = True
        data = self._drain()
        if self._compressor:
            tail, silence = self._compressor.flush()
            self._unreported += silence
            data += tail
        return self._chunk(data)

    def finish(self) -> Chunk:
        """End the stream. A file with no audio is given silence, or players would refuse it."""
        data = self._drain()
        if self.format.container != "raw" and not (self._reported or self._unreported):
            data = self._encode(pcm.brief_silence(self.format))
        data += self._compress().finish() if self.format.compressed else self._take_header()
        return self._chunk(data)

    def sized_header(self) -> bytes:
        """What to write over a finished file's start so that it states its length, if it can."""
        if self.format.container == "wav":
            return pcm.wav_header(self.format, self._reported * self.format.sample_bytes)
        if self.format.container == "flac":
            return (int.from_bytes(self._head) | self._reported).to_bytes(_FLAC_HEAD_BYTES)
        return b""

    def _drain(self) -> bytes:
        return self._encode(pcm.limit(self._resampler.drain())) if self._resampler else b""

    def _encode(self, samples: Samples) -> bytes:
        if not len(samples):
            return b""
        self._unreported += len(samples)
        if self.format.compressed:
            return self._compress().write(samples)
        return self._take_header() + pcm.encode(samples, self.format.encoding)

    def _compress(self) -> "Compressor":
        """Open the encoder on first use: building a writer stays cheap, and PCM needs no FFmpeg."""
        if self._compressor is None:
            from .compressed import Compressor

            self._compressor = Compressor(self.format)
        return self._compressor

    def _take_header(self) -> bytes:
        header, self._header = self._header, b""
        return header

    def _chunk(self, data: bytes) -> Chunk:
        if not data:
            return _NOTHING
        samples, self._unreported = self._unreported, 0
        self._reported += samples
        self._head = self._head or data[:_FLAC_HEAD_BYTES]
        return Chunk(data, samples)
