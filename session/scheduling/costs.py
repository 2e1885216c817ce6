"""What a model's work costs on this machine, as measured while serving. Times are in seconds."""

import math
from dataclasses import dataclass, field

from .lane import Lane
from .tunables import FIRST_CHUNK, MARGIN, MEMORY, READ_OVERHEAD, READ_TIME, SMALL_CHUNK


@dataclass(slots=True)
class Ratio:
    """One running sum over another, recent work counting most."""

    above: float = 0.0
    below: float = 0.0

    def add(self, above: float, below: float, seconds: float) -> None:
        kept = math.exp(-seconds / MEMORY)
        self.above = self.above * kept + above
        self.below = self.below * kept + below

    @property
    def value(self) -> float:
        return self.above / self.below if self.below else 0.0


@dataclass(slots=True)
class Costs:
    """What both policies need to know of one model, and the chunk sizes that follow from it."""

    # The most audio that one read can give.
    longest_read: float
    # The audio that a step adds to each of its streams, if the model goes frame by frame.
    frame: float | None = None
    # Its decoder does all of a segment's work before it gives any audio, and has no overhead.
    whole: bool = False
    # Its generator does most of a segment's work before it gives any frame.
    by_segment: bool = False
    # The time to decode a second of audio.
    decode: Ratio = field(default_factory=Ratio)
    # The longest of the recent rounds that held a step: nothing can interrupt one.
    step: float = 0.0

    def horizon(self, now: float) -> float:
        """A listener who runs dry before this cannot wait for anyone else."""
        return now + min(MARGIN + 2 * self.step, 10 * MARGIN)

    def read_time(self, chunk: float) -> float:
        return self.decode.value * (chunk if self.whole else chunk + READ_OVERHEAD)

    @property
    def full_chunk(self) -> float:
        """That of a stream far ahead. A slow machine runs over rather than do mostly overhead."""
        return min(max(self._affordable(READ_TIME), 5 * READ_OVERHEAD), self.longest_read)

    def chunk_for(self, lane: Lane, now: float, wait: float = 0.0) -> float:
        """How much to read. ``wait`` is the time that must pass before the next read."""
        if self.whole:
            rate = self.decode.value
            return READ_TIME / rate if lane.owed and rate else min(self.longest_read, lane.ready)
        if lane.playing:
            # Only its own slack counts. Shrinking chunks for a crowd would spend on overhead the
            # very time that the crowd needs, and the slack would never come back.
            time = math.inf if lane.late else (lane.dry_at - now) / 3
            wanted = max(self._affordable(time), SMALL_CHUNK)
        else:
            # The first chunk has to last until the second is there.
            wanted = max(2 * (wait + self.read_time(SMALL_CHUNK)), FIRST_CHUNK, lane.chunk)
        return min(wanted, self.full_chunk, lane.ready)

    def _affordable(self, time: float) -> float:
        """The longest chunk that can be decoded in this time."""
        rate = self.decode.value
        return time / rate - READ_OVERHEAD if rate else math.inf
