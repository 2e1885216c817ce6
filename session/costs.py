"""What a model's work costs on this machine, as measured while serving."""

import math
from dataclasses import dataclass, field

# Besides its own audio, a read costs about as much as this many seconds of it: context, call-out.
READ_OVERHEAD = 0.15
# Rates forget over this many seconds of work, so an idle server keeps what it has learned.
_MEMORY = 3.0
# Everyone shares an accelerator's step, so each newcomer slows all, and that must show sooner.
_BATCH_MEMORY = 0.75


@dataclass(slots=True)
class Rate:
    """Seconds of work for each second of audio, recent work counting most."""

    work: float = 0.0
    audio: float = 0.0
    memory: float = _MEMORY

    def add(self, work: float, audio: float) -> None:
        kept = math.exp(-work / self.memory)
        self.work = self.work * kept + work
        self.audio = self.audio * kept + audio

    @property
    def value(self) -> float:
        return self.work / self.audio if self.audio else 0.0


@dataclass(slots=True)
class Costs:
    """One model's measurements, in seconds."""

    # The device decodes while the generator runs, and is efficient only in batches.
    overlaps: bool = False
    generate: Rate = field(default_factory=Rate)
    decode: Rate = field(default_factory=Rate)
    # The rest of each turn: planning, encoding, delivery. In a crowd it rivals the steps.
    upkeep: Rate = field(default_factory=Rate)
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

    def stream(self, chunk: float) -> float:
        """The share of the engine that one listener needs, in chunks of this length."""
        return self.generate.value + self.upkeep.value + self.read(chunk) / chunk

    def forget(self) -> None:
        memory = _BATCH_MEMORY if self.overlaps else _MEMORY
        self.generate, self.decode, self.upkeep = (Rate(memory=memory) for _ in range(3))
        self.step = self.lead = 0.0

    def note_step(self, seconds: float) -> None:
        self.step = max(seconds, 0.8 * self.step)

    def note_lead(self, seconds: float) -> None:
        self.lead += 0.25 * (seconds - self.lead)
