"""Reduces a run to the figures that ``legato bench --json`` prints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .load import Load, LoadRun
from .trace import Trace, Underrun

PERCENTILES = (50, 95, 99)

Spread = dict[str, float | None]
Summary = dict[str, Any]


def summarize(run: LoadRun) -> Summary:
    """Timings cover the requests that succeeded; one with no measurement is ``None``."""
    load, served = run.load, run.served
    heard = [*run.carried_over, *served]
    underruns = [_counted_underruns(run, trace) for trace in heard]
    audio = sum(_counted_audio(run, trace) for trace in heard)
    refusals = [trace for trace in run.traces if trace.refused]
    # For a speed, the tail that matters is the slow one.
    speeds = _spread([trace.realtime_factor for trace in served], low_tail=True)
    stages = dict.fromkeys(stage for trace in served for stage in trace.timings)
    return {
        "concurrency": _callers(load),
        "duration": load.duration,
        "rate": load.rate,
        "tokens_per_second": load.tokens_per_second,
        "buffer_ms": load.buffer * 1000,
        "requests": len(run.traces),
        "served": len(served),
        "refusals": len(refusals),
        "refusal_ms": _milliseconds(trace.failed_at for trace in refusals),
        "errors": len(run.traces) - len(served),
        "error_messages": _count_errors(run.traces),
        "first_audio_ms": _milliseconds(trace.arrivals[0] for trace in served),
        "first_audible_ms": _milliseconds(trace.first_audible for trace in served),
        "realtime_factor": speeds["p50"],
        "realtime_factors": speeds,
        "throughput": round(audio / (load.duration or _span(served)), 3) if heard else None,
        "audio_seconds": round(audio, 3),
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
        "bench_cores": round(sum(run.cores), 3) if run.cores else None,
    }


def is_clean(run: LoadRun, max_first_audio_ms: float | None = None) -> bool:
    """Whether every caller was served with no underrun, and soon enough at p95."""
    summary = summarize(run)
    if summary["errors"] or summary["underruns"]:
        return False
    return max_first_audio_ms is None or summary["first_audio_ms"]["p95"] <= max_first_audio_ms


def _callers(load: Load) -> int | None:
    if load.rate is not None:
        return None
    return load.concurrency if load.duration else min(load.concurrency, load.requests)


def _counted_underruns(run: LoadRun, trace: Trace) -> list[Underrun]:
    """Those that were not over before the counted time began."""
    opens = run.counted[0] - trace.start
    return [found for found in trace.underruns(run.load.buffer) if found.at + found.late >= opens]


def _counted_audio(run: LoadRun, trace: Trace) -> float:
    opens, closes = (edge - trace.start for edge in run.counted)
    chunks = zip(trace.arrivals, trace.durations, strict=True)
    return sum(duration for arrival, duration in chunks if opens <= arrival < closes)


def _span(served: Sequence[Trace]) -> float:
    start = min(trace.start for trace in served)
    return max(trace.start + trace.arrivals[-1] for trace in served) - start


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
