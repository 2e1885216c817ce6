"""The figures that several servers are compared by, and their ratios to the first server's."""

from collections.abc import Sequence
from typing import NamedTuple

from .summary import Summary


class Measure(NamedTuple):
    label: str
    key: str
    percentile: str | None
    unit: str

    @property
    def name(self) -> str:
        return f"{self.key}_{self.percentile}" if self.percentile else self.key

    def of(self, summary: Summary) -> float | None:
        found = summary.get(self.key)
        value: float | None = found[self.percentile] if found and self.percentile else found
        return value


FIRST_AUDIO = Measure("First audio p50", "first_audio_ms", "p50", "ms")
THROUGHPUT = Measure("Throughput", "throughput", None, "×")
MEASURES = (
    FIRST_AUDIO,
    Measure("First audio p95", "first_audio_ms", "p95", "ms"),
    Measure("First audible p50", "first_audible_ms", "p50", "ms"),
    Measure("Real-time factor", "realtime_factor", None, "×"),
    THROUGHPUT,
    Measure("Chunk gap p95", "gap_ms", "p95", "ms"),
    Measure("Cancel p50", "cancel_ms", "p50", "ms"),
    Measure("Most callers", "most_callers", None, ""),
)


def with_ratios(summaries: Sequence[Summary]) -> list[Summary]:
    def ratio(measure: Measure, summary: Summary) -> float | None:
        value, first = measure.of(summary), measure.of(summaries[0])
        return float(f"{value / first:.4g}") if first and value is not None else None

    return [
        summary | {"ratios": {measure.name: ratio(measure, summary) for measure in MEASURES}}
        for summary in summaries
    ]
