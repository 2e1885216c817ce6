"""A running measure of work for audio."""

import math
from dataclasses import dataclass


@dataclass(slots=True)
class Rate:
    """Seconds of work for each second of audio, recent work counting most."""

    work: float = 0.0
    audio: float = 0.0
    # It forgets over this many seconds of work, so an idle server keeps what it has learned.
    memory: float = 3.0

    def add(self, work: float, audio: float) -> None:
        kept = math.exp(-work / self.memory)
        self.work = self.work * kept + work
        self.audio = self.audio * kept + audio

    def assume(self, value: float) -> None:
        """Go on as if this had long been the value."""
        self.work, self.audio = (self.memory, self.memory / value) if value else (0.0, 0.0)

    @property
    def value(self) -> float:
        return self.work / self.audio if self.audio else 0.0
