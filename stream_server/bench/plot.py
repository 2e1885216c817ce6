"""Draws one server's run in detail, or several servers' side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .comparison import FIRST_AUDIO, THROUGHPUT, Measure
from .load import LoadRun
from .summary import Summary, summarize
from .tables import compared, describe_load, describe_server

_INK, _SOFT, _SECOND, _FAULT = "#0f766e", "#c7e5e1", "#b45309", "#dc2626"
_TIMELINE_ROWS = 24


def draw(run: LoadRun, levels: Sequence[LoadRun], path: Path) -> None:
    """``levels`` are a sweep's runs. Without them, load is the requests in flight in ``run``."""
    figure = Figure(figsize=(14, 4.4), dpi=120, layout="constrained")
    figure.suptitle(describe_load(summarize(run)), x=0.005, ha="left", fontweight="bold")
    distribution, timeline, against_load = figure.subplots(1, 3, width_ratios=(1, 1.4, 1))
    _distribution(distribution, run)
    _timeline(timeline, run)
    if levels:
        _against_callers(against_load, levels)
    else:
        _against_in_flight(against_load, run)
    against_load.set_title("Latency against load", loc="left")
    against_load.set_ylabel("first audio (ms)")
    against_load.set_ylim(0, against_load.get_ylim()[1] * 1.05)
    against_load.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3, frameon=False)
    figure.savefig(path)


def draw_comparison(runs: Sequence[LoadRun], summaries: Sequence[Summary], path: Path) -> None:
    """``summaries`` are those of the runs, with their ratios. Each server has one colour."""
    figure = Figure(figsize=(14, 4.4 + 0.25 * len(runs)), dpi=120, layout="constrained")
    is_sweep = "sweep" in summaries[0]
    title = "Each server at the most callers it served" if is_sweep else describe_load(summaries[0])
    figure.suptitle(title, x=0.005, ha="left", fontweight="bold")
    curves, latency, throughput = figure.subplots(1, 3)
    for index, (run, summary) in enumerate(zip(runs, summaries, strict=True)):
        style: dict[str, Any] = {"color": f"C{index}", "linewidth": 2}
        style["label"] = f"{index + 1}: {describe_server(summary)}".replace("$", r"\$")
        if not run.served:
            curves.plot([], [], **style)
        elif is_sweep:
            levels = [level for level in summary["sweep"] if level["served"]]
            p95 = [level["first_audio_ms"]["p95"] for level in levels]
            curves.plot([level["concurrency"] for level in levels], p95, "o-", **style)
        else:
            curves.ecdf([trace.arrivals[0] * 1000 for trace in run.served], **style)
    if is_sweep:
        curves.set(xlabel="callers", ylabel="first audio at p95 (ms)", ylim=(0, None))
        curves.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        curves.set(xlabel="ms to first audio", ylabel="requests", xlim=(0, None), ylim=(0, 1.02))
        curves.yaxis.set_major_formatter(PercentFormatter(1))
    curves.set_title("Latency against load" if is_sweep else "Latency distribution", loc="left")
    curves.grid(alpha=0.25)
    _bars(latency, FIRST_AUDIO, summaries)
    _bars(throughput, THROUGHPUT, summaries)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower left", frameon=False)
    figure.savefig(path)


def _bars(axes: Axes, measure: Measure, summaries: Sequence[Summary]) -> None:
    for index, summary in enumerate(summaries):
        bar = axes.bar(str(index + 1), measure.of(summary) or 0, color=f"C{index}")
        axes.bar_label(bar, [compared(measure, summary, is_first=not index)], padding=2)
    axes.set_title(f"{measure.label} (ratio to server 1)", loc="left")
    axes.set(xlabel="server", ylabel=measure.unit)
    axes.margins(y=0.1)


def _distribution(axes: Axes, run: LoadRun) -> None:
    first = [trace.arrivals[0] for trace in run.served]
    audible = [trace.first_audible for trace in run.served if trace.first_audible is not None]
    for seconds, label, color in ((first, "first byte", _INK), (audible, "audible", _SECOND)):
        if seconds:
            axes.ecdf(np.multiply(seconds, 1000), label=label, color=color, linewidth=2)
    axes.set_title("Latency distribution", loc="left")
    axes.set(xlabel="ms from the request", ylabel="requests", xlim=(0, None), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)


def _timeline(axes: Axes, run: LoadRun) -> None:
    buffer, served = run.load.buffer, run.served
    # When not all fit, those that ran dry are the ones to see.
    shown = sorted(served, key=lambda trace: not trace.underruns(buffer))[:_TIMELINE_ROWS]
    labelled: set[str] = set()

    def once(label: str) -> str:
        if label in labelled:
            return ""
        labelled.add(label)
        return label

    for row, trace in enumerate(sorted(shown, key=lambda trace: trace.start), start=1):
        stalls = [(underrun.at, underrun.late + buffer) for underrun in trace.underruns(buffer)]
        playing = (trace.arrivals[0] + buffer, trace.audio_seconds + sum(s[1] for s in stalls))
        band = (row - 0.35, 0.7)
        axes.broken_barh([playing], band, color=_SOFT, label=once("playing"))
        if stalls:
            axes.broken_barh(stalls, band, color=_FAULT, label=once("underrun"))
        axes.vlines(trace.arrivals, row - 0.35, row + 0.35, _INK, label=once("chunk arrives"))
    subset = f" ({len(shown)} of {len(served)} requests)" if len(shown) < len(served) else ""
    axes.set_title(f"Chunk timeline{subset}", loc="left")
    axes.set(xlabel="seconds from the request", ylabel="request", xlim=(0, None))
    axes.set_ylim(len(shown) + 0.6, 0.4)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _against_callers(axes: Axes, levels: Sequence[LoadRun]) -> None:
    summaries = [summarize(level) for level in levels if level.served]
    callers = [summary["concurrency"] for summary in summaries]
    for percentile, color in (("p50", _INK), ("p95", _SECOND)):
        latency = [summary["first_audio_ms"][percentile] for summary in summaries]
        axes.plot(callers, latency, "o-", color=color, label=percentile)
    if failed := [summary for summary in summaries if summary["underruns"] or summary["errors"]]:
        axes.scatter(
            [summary["concurrency"] for summary in failed],
            [summary["first_audio_ms"]["p95"] for summary in failed],
            s=150,
            facecolors="none",
            edgecolors=_FAULT,
            label="underrun or error",
        )
    axes.set_xlabel("callers")
    axes.grid(alpha=0.25)


def _against_in_flight(axes: Axes, run: LoadRun) -> None:
    starts = np.array([trace.start for trace in run.served])
    first = np.array([trace.arrivals[0] for trace in run.served])
    ends = starts + [trace.arrivals[-1] for trace in run.served]
    heard = starts + first
    in_flight = np.searchsorted(np.sort(starts), heard) - np.searchsorted(np.sort(ends), heard)
    axes.scatter(in_flight, first * 1000, color=_INK, alpha=0.5, label="one request")
    axes.set(xlabel="requests in flight at its first audio", xlim=(0, in_flight.max() + 1))
    axes.grid(alpha=0.25)
