"""FLAC, MP3, Ogg Opus, AAC and M4A through FFmpeg. A stream lets each frame out as it is made."""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import av
import numpy as np

from .formats import AudioFormat
from .pcm import Samples, to_int16


@dataclass(frozen=True, slots=True)
class _Recipe:
    muxer: str
    codec: str
    sample_format: str
    muxer_options: Mapping[str, str] = field(default_factory=dict)
    codec_options: Mapping[str, str] = field(default_factory=dict)
    held_packets: int = 0  # how far the muxer runs behind the encoder


_RECIPES = {
    "flac": _Recipe("flac", "flac", "s16", {"metadata_header_padding": "0"}, {"frame_size": "512"}),
    # With a bit reservoir, a frame could not leave until later ones had been encoded.
    "mp3": _Recipe(
        "mp3", "libmp3lame", "fltp", {"write_xing": "0", "id3v2_version": "0"}, {"reservoir": "0"}
    ),
    # A page for each 20 ms packet. The muxer keeps the newest, to mark it if it is the last.
    "opus": _Recipe("ogg", "libopus", "flt", {"page_duration": "1"}, held_packets=1),
    "aac": _Recipe("adts", "aac", "fltp", codec_options={"aac_coder": "fast"}),
}
# "bitexact" leaves out version strings and random serial numbers: equal audio gives equal bytes.
_STREAMING = {"flush_packets": "1", "fflags": "+bitexact"}


def _bit_rate(audio_format: AudioFormat) -> int:
    """The rate asked for or one that is clean for speech, within what the encoder accepts."""
    rate = audio_format.sample_rate
    usual, most = {
        "mp3": (3 * rate, 320_000),
        "opus": (48_000, 256_000),
        "aac": (3 * rate, 6 * rate),
    }[audio_format.container]
    return min(audio_format.bit_rate or usual, most)


class _Sink:
    """A file that cannot seek, so that no muxer plans to go back and patch its header."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._parts.append(data)
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


class Compressor:
    """One stream's encoder and muxer."""

    def __init__(
        self, audio_format: AudioFormat, recipe: _Recipe | None = None, file: Path | None = None
    ) -> None:
        self._recipe = recipe = recipe or _RECIPES[audio_format.container]
        self._rate = audio_format.sample_rate
        self._sink = _Sink()
        self._output = av.open(
            f"file:{file}" if file else self._sink,
            "w",
            recipe.muxer,
            container_options={**_STREAMING, **recipe.muxer_options},
        )
        # PyAV 14 to 17 write to freed memory when the garbage collector meets an open output.
        self._close = weakref.finalize(self, self._output.close)
        stream = self._output.add_stream(recipe.codec, self._rate, dict(recipe.codec_options))
        assert isinstance(stream, av.AudioStream)
        encoder = stream.codec_context
        encoder.layout, encoder.format = "mono", recipe.sample_format
        if recipe.codec != "flac":
            encoder.bit_rate = _bit_rate(audio_format)
        self._stream = stream
        self._output.start_encoding()
        self._frame_size: int = encoder.frame_size
        self._taken = 0  # samples given to the encoder
        self._muxed = 0  # of which the sink has received

    @classmethod
    def m4a(cls, sample_rate: int, file: Path | None) -> Self:
        """AAC in MP4, whose index of the audio goes before it.

        That takes a ``file``, which FFmpeg writes by itself. With none, it gives fragments.
        """
        fragments = {"movflags": "+delay_moov+default_base_moof", "frag_duration": "500000"}
        layout = {"movflags": "+faststart"} if file else fragments
        recipe = replace(_RECIPES["aac"], muxer="ipod", muxer_options=layout)
        return cls(AudioFormat(sample_rate, container="aac"), recipe, file)

    def write(self, samples: Samples) -> bytes:
        self._encode(samples)
        return self._sink.take()

    def flush(self) -> tuple[bytes, int]:
        """Push out all that was written; return it with the count of silent samples that took.

        These encoders cannot go on once they have been drained, so silence does the pushing.
        """
        end = self._taken
        while self._muxed < end:
            self._encode(np.zeros(self._frame_size - self._taken % self._frame_size, np.float32))
        return self._sink.take(), self._taken - end

    def finish(self) -> bytes:
        self._mux(None)
        self._close()
        return self._sink.take()

    def abandon(self) -> None:
        """Let go of an unfinished file while it still exists: FFmpeg opens it again to close it."""
        with suppress(av.FFmpegError):
            self._close()

    def _encode(self, samples: Samples) -> None:
        if not len(samples):
            return
        data = to_int16(samples) if self._recipe.sample_format == "s16" else samples
        frame = av.AudioFrame.from_ndarray(data[None], self._recipe.sample_format, "mono")
        frame.sample_rate, frame.pts = self._rate, self._taken
        self._taken += len(samples)
        self._mux(frame)

    def _mux(self, frame: av.AudioFrame | None) -> None:
        for packet in self._stream.encode(frame):
            if packet.pts is not None and packet.time_base is not None:
                start = int(packet.pts * packet.time_base * self._rate)
                self._muxed = start + (1 - self._recipe.held_packets) * self._frame_size
            self._output.mux(packet)
