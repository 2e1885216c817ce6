"""What the front ends have done, for whoever exports metrics."""

from bisect import bisect_left
from itertools import accumulate

from ..ledger import Ledger
from ..messages import MOST_MODELS
from .callers import Holdings

OUTCOMES = ("opened", "completed", "refused", "cancelled", "failed", "truncated")
STAGES = ("queue", "frontend", "generate", "decode")
# The upper edges of the buckets that times are counted in. One more bucket takes the rest.
EDGES = (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_LEVELS = ("active", "paused", "places", "starting", "text", "full until")
_BUCKETS = range(len(EDGES) + 1)


class Stats(Ledger):
    """Counts since start-up, and the levels that admission goes by."""

    def __init__(self, rows: int = 0) -> None:
        times = [f"{name} {n}" for name in (*STAGES, "first_audio") for n in (*_BUCKETS, "sum")]
        super().__init__(
            counts=[*OUTCOMES, "underruns", "audio_seconds", *times],
            levels=[*_LEVELS, *(f"listening {model}" for model in range(MOST_MODELS))],
            rows=rows,
        )
        # Two of the levels, by caller.
        self.places, self.text = Holdings(rows), Holdings(rows)
        # Each team's open utterances.
        self.streams = Holdings(rows)

    def use_row(self, row: int) -> None:
        super().use_row(row)
        self.places.use_row(row)
        self.text.use_row(row)
        self.streams.use_row(row)

    def vacate(self, row: int) -> None:
        super().vacate(row)
        self.places.vacate(row)
        self.text.vacate(row)
        self.streams.vacate(row)

    def observe(self, name: str, seconds: float) -> None:
        self.add(f"{name} {bisect_left(EDGES, seconds)}")
        self.add(f"{name} sum", seconds)

    def histogram(self, name: str) -> tuple[list[float], float]:
        """How many times were within each edge, then how many there were; and their sum."""
        counts = accumulate(self.total(f"{name} {bucket}") for bucket in _BUCKETS)
        return list(counts), self.total(f"{name} sum")
