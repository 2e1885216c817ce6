"""What a model's work costs on this machine, as measured while serving."""

import math
from dataclasses import dataclass, field

from .crowd import Crowd
from .rate import Rate

# Besides its own audio, a read costs about as much as this many seconds of it: context, call-out.
READ_OVERHEAD = 0.15


@dataclass(slots=True)
class Costs:
    """One model's measurements, in seconds."""

    # The device decodes while the generator runs, and is efficient only in batches.
    overlaps: bool = False
    decode: Rate = field(default_factory=Rate)
    # Where work does not overlap, the rest of it: steps, planning, encoding and delivery.
    other: Rate = field(default_factory=Rate)
    # Where it does, only whole turns can be measured.
    crowd: Crowd = field(default_factory=Crowd)
    # The longest of the recent steps: nothing can interrupt one.
    step: float = 0.0
    # From the start of an urgent take to its first frames.
    lead: float = 0.0

    def read(self, seconds: float) -> float:
        """The time that it takes to decode one chunk."""
        return self.decode.value * (seconds + READ_OVERHEAD)

    def affordable(self, time: float) -> float:
        """The longest chunk that can be decoded in this time."""
        rate = self.decode.value
        return time / rate - READ_OVERHEAD if rate else math.inf

    def stream(self, chunk: float, now: float) -> float:
        """The share of the engine that one listener needs, in chunks of this length."""
        if self.overlaps:
            return self.crowd.cost(now)
        return self.other.value + self.read(chunk) / chunk

    def forget(self) -> None:
        self.decode, self.other = Rate(), Rate()
        self.step = self.lead = 0.0

    def note_step(self, seconds: float) -> None:
        self.step = max(seconds, 0.8 * self.step)

    def note_lead(self, seconds: float) -> None:
        self.lead += 0.25 * (seconds - self.lead)
