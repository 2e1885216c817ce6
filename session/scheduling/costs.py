"""What a model's work costs on this machine, as measured while serving. Times are in seconds."""

import math
from dataclasses import dataclass

from ...models.base import Cadence
from .lane import Lane
from .tunables import AVERAGED_OVER, DECODE_TIME, FIRST_CHUNK, FULL_CHUNK, MARGIN, SMALL_CHUNK


@dataclass(slots=True)
class Ratio:
    """One running sum over another, recent work counting most."""

    above: float = 0.0
    below: float = 0.0

    def add(self, above: float, below: float, seconds: float) -> None:
        kept = math.exp(-seconds / AVERAGED_OVER)
        self.above = self.above * kept + above
        self.below = self.below * kept + below

    @property
    def value(self) -> float:
        return self.above / self.below if self.below else 0.0


class CostFit:
    """Work takes ``rate * (its audio + overhead)``: a least-squares line through recent work."""

    def __init__(self, overhead: float, *, least_spread: float, most_overhead: float) -> None:
        self.rate, self.overhead = 0.0, overhead
        self._least_spread, self._most_overhead = least_spread, most_overhead
        self._audio, self._time, self._square, self._product = (Ratio() for _ in range(4))

    def time(self, audio: float) -> float:
        return self.rate * (audio + self.overhead)

    def add(self, pieces: int, audio: float, seconds: float) -> None:
        self._audio.add(audio, pieces, seconds)
        self._time.add(seconds, pieces, seconds)
        self._square.add(audio * audio / pieces, pieces, seconds)
        self._product.add(audio * seconds / pieces, pieces, seconds)
        self.rate = self._time.value / (self._audio.value + self.overhead or math.inf)

    def fit_overhead(self) -> None:
        """Pieces that were all of one length, or too noisy to show a slope, leave it as it is."""
        audio, time = self._audio.value, self._time.value
        variance = self._square.value - audio * audio
        covariance = self._product.value - audio * time
        if variance > self._least_spread**2 and covariance > 0:
            # Bounded, since one stall of the machine during a short piece looks like overhead.
            self.overhead = min(max(time * variance / covariance - audio, 0.0), self._most_overhead)
            self.rate = time / (audio + self.overhead)


class Costs:
    """What both policies need to know of one model, and the chunk sizes that follow from it."""

    def __init__(self, cadence: Cadence, frame: float, longest_chunk: float) -> None:
        # The audio that a step adds to each of its streams, if the model goes frame by frame.
        self.frame = frame if cadence is Cadence.FRAME else None
        self.cadence, self.longest_chunk = cadence, longest_chunk
        # A chunk's overhead is its context and the call. Until that is fitted, a small chunk is
        # taken to be one third overhead.
        overhead = 0.0 if cadence is Cadence.WHOLE else SMALL_CHUNK / 2
        self.decoding = CostFit(overhead, least_spread=FIRST_CHUNK, most_overhead=SMALL_CHUNK)
        # The longest of the recent rounds that held a step: nothing can interrupt one.
        self.step = 0.0

    def horizon(self, now: float) -> float:
        """A listener who runs dry before this cannot wait for anyone else."""
        return now + min(MARGIN + 2 * self.step, 10 * MARGIN)

    def decode_time(self, chunk: float) -> float:
        return self.decoding.time(chunk)

    @property
    def upfront_rate(self) -> float:
        """The decoder's time for each second of a segment, before any of it is heard."""
        return self.decoding.rate if self.cadence is Cadence.WHOLE else 0.0

    @property
    def streaming_rate(self) -> float:
        """The decoder's time for each second of a segment, while it is heard."""
        return self.decode_time(self.full_chunk) / self.full_chunk - self.upfront_rate

    @property
    def full_chunk(self) -> float:
        """That of a stream far ahead. A slow machine runs over rather than do mostly overhead."""
        return min(max(self._affordable(DECODE_TIME), FULL_CHUNK), self.longest_chunk)

    def chunk_for(self, lane: Lane, now: float, wait: float = 0.0) -> float:
        """How much to decode. ``wait`` is the time that must pass before the next chunk."""
        if self.cadence is Cadence.WHOLE:
            rate = self.decoding.rate
            return DECODE_TIME / rate if lane.owed and rate else min(self.longest_chunk, lane.ready)
        if lane.held:
            wanted = math.inf
        elif lane.playing:
            # Only its own slack counts. Shrinking chunks for a crowd would spend on overhead the
            # very time that the crowd needs, and the slack would never come back.
            time = math.inf if lane.late else (lane.dry_at - now) / 3
            wanted = max(self._affordable(time), SMALL_CHUNK)
        else:
            # The first chunk has to last until the second is there.
            lasting = max(2 * (wait + self.decode_time(SMALL_CHUNK)), FIRST_CHUNK, lane.chunk)
            wanted = lasting * lane.haste
        return min(wanted, self.full_chunk, lane.ready)

    def _affordable(self, time: float) -> float:
        """The longest chunk that can be decoded in this time."""
        rate = self.decoding.rate
        return time / rate - self.decoding.overhead if rate else math.inf
