"""What one request saw, and what a listener would have heard of it. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from time import perf_counter

import numpy as np

from ..client.remote import Ready

AUDIBLE = 0.01  # of full scale: -40 dBFS


@dataclass(frozen=True, slots=True)
class Underrun:
    """The listener ran dry ``at`` this time, and the next chunk came ``late`` after it."""

    at: float
    late: float


@dataclass(slots=True)
class Trace:
    """``start`` is on ``perf_counter``'s clock; every other time counts from it."""

    start: float
    arrivals: list[float] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)  # of the audio in each chunk
    first_audible: float | None = None
    cancel: float | None = None  # from the request to its answer
    timings: Mapping[str, float] = field(default_factory=dict)  # the server's own, in ms
    error: str | None = None
    failed_at: float | None = None
    refused: bool = False  # the error is that the server was full
    _silent_until: float = 0.0

    def add(self, chunk: bytes, ready: Ready) -> None:
        """Record a chunk of whole samples that has just arrived."""
        now = perf_counter() - self.start
        duration = len(chunk) / (ready.sample_width * ready.sample_rate)
        self.arrivals.append(now)
        self.durations.append(duration)
        if self.first_audible is None:
            # Leading silence has to be played before anything is heard, however soon it came.
            plays_at = max(now, self._silent_until)
            self._silent_until = plays_at + duration
            if (index := _first_audible(chunk, ready.encoding)) is not None:
                self.first_audible = plays_at + index / ready.sample_rate

    @property
    def audio_seconds(self) -> float:
        return sum(self.durations)

    @property
    def realtime_factor(self) -> float:
        """Seconds of audio for each second from the request to its last chunk."""
        return self.audio_seconds / self.arrivals[-1]

    @property
    def gaps(self) -> list[float]:
        return [later - earlier for earlier, later in pairwise(self.arrivals)]

    def underruns(self, buffer: float) -> list[Underrun]:
        """Simulate a player that starts, and restarts, ``buffer`` seconds after a chunk arrives."""
        underruns = []
        dry_at = self.arrivals[0] + buffer
        for arrival, duration in zip(self.arrivals, self.durations, strict=True):
            if arrival > dry_at:
                underruns.append(Underrun(dry_at, arrival - dry_at))
                dry_at = arrival + buffer
            dry_at += duration
        return underruns

    def played_at(self, buffer: float) -> float:
        """When that player reaches the end of the audio."""
        stalls = sum(underrun.late + buffer for underrun in self.underruns(buffer))
        return self.arrivals[0] + buffer + stalls + self.audio_seconds


def _first_audible(chunk: bytes, encoding: str) -> int | None:
    if encoding == "pcm_s16le":
        loud = np.abs(np.frombuffer(chunk, "<i2") / 32768) >= AUDIBLE
    elif encoding == "pcm_f32le":
        loud = np.abs(np.frombuffer(chunk, "<f4")) >= AUDIBLE
    else:
        # Under its mask, a G.711 byte's low seven bits rise with the sample's magnitude.
        mask, audible_code = (0xFF, 0x1C) if encoding == "mulaw" else (0x55, 0x14)
        loud = (np.frombuffer(chunk, np.uint8) ^ mask) & 0x7F >= audible_code
    return int(loud.argmax()) if loud.any() else None
