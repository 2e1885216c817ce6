"""Reduces a run to the figures that ``legato bench --json`` prints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .load import Run
from .trace import Trace

PERCENTILES = (50, 95, 99)

Spread = dict[str, float | None]
Summary = dict[str, Any]


def summarize(run: Run) -> Summary:
    """Timings cover the requests that succeeded; one with no measurement is ``None``."""
    load, served = run.load, run.served
    underruns = [trace.underruns(load.buffer) for trace in served]
    # For a speed, the tail that matters is the slow one.
    speeds = _spread([trace.realtime_factor for trace in served], low_tail=True)
    stages = dict.fromkeys(stage for trace in served for stage in trace.timings)
    return {
        "concurrency": min(load.concurrency, load.requests) if load.rate is None else None,
        "rate": load.rate,
        "tokens_per_second": load.tokens_per_second,
        "buffer_ms": load.buffer * 1000,
        "requests": len(run.traces),
        "errors": len(run.traces) - len(served),
        "error_messages": _count_errors(run.traces),
        "first_audio_ms": _milliseconds(trace.arrivals[0] for trace in served),
        "first_audible_ms": _milliseconds(trace.first_audible for trace in served),
        "realtime_factor": speeds["p50"],
        "realtime_factors": speeds,
        "throughput": _throughput(served),
        "audio_seconds": round(sum(trace.audio_seconds for trace in served), 3),
        "gap_ms": _milliseconds(gap for trace in served for gap in trace.gaps),
        "underruns": sum(map(len, underruns)),
        "requests_with_underruns": sum(map(bool, underruns)),
        "underrun_ms": _milliseconds(underrun.late for found in underruns for underrun in found),
        "cancel_ms": _milliseconds(trace.cancel for trace in run.cancels),
        "cancel_error_messages": _count_errors(run.cancels),
        "server_ms": {
            stage: _spread([trace.timings[stage] for trace in served if stage in trace.timings])
            for stage in stages
        },
        "bench_lag_ms": _milliseconds(run.lags),
    }


def is_clean(run: Run, max_first_audio_ms: float | None = None) -> bool:
    """Whether every caller was served with no underrun, and soon enough at p95."""
    summary = summarize(run)
    if summary["errors"] or summary["underruns"]:
        return False
    return max_first_audio_ms is None or summary["first_audio_ms"]["p95"] <= max_first_audio_ms


def _throughput(served: Sequence[Trace]) -> float | None:
    if not served:
        return None
    start = min(trace.start for trace in served)
    end = max(trace.start + trace.arrivals[-1] for trace in served)
    return round(sum(trace.audio_seconds for trace in served) / (end - start), 3)


def _count_errors(traces: Iterable[Trace]) -> dict[str, int]:
    return dict(Counter(trace.error for trace in traces if trace.error is not None).most_common())


def _milliseconds(seconds: Iterable[float | None]) -> Spread:
    return _spread([value * 1000 for value in seconds if value is not None])


def _spread(values: Sequence[float], *, low_tail: bool = False) -> Spread:
    return {
        f"p{p}": round(float(np.percentile(values, 100 - p if low_tail else p)), 3)
        if values
        else None
        for p in PERCENTILES
    }
