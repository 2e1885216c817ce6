"""Lays a summary out for the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from .summary import PERCENTILES, Spread, Summary

_ROWS = (
    ("First audio", "first_audio_ms", "ms"),
    ("First audible sample", "first_audible_ms", "ms"),
    ("Real-time factor", "realtime_factors", "×"),
    ("Gap between chunks", "gap_ms", "ms"),
    ("Underrun length", "underrun_ms", "ms"),
    ("Refusal", "refusal_ms", "ms"),
    ("Cancel", "cancel_ms", "ms"),
)
_NOTABLE_LAG_MS = 20


def describe_load(summary: Summary) -> str:
    if summary["rate"] is not None:
        load = f"{summary['rate']:g} a second"
    else:
        load = _count(summary["concurrency"], "caller")
    if summary["duration"]:
        load += f" listening in real time for {summary['duration']:g} s"
    paced = summary["tokens_per_second"]
    words = f", text at {paced:g} tokens a second" if paced else ""
    return f"{_count(summary['requests'], 'request')}, {load}{words}"


def run_table(summary: Summary) -> RenderableType:
    table = _table("", *(f"p{p}" for p in PERCENTILES))
    for label, key, unit in _ROWS:
        if summary[key]["p50"] is not None:
            table.add_row(label, *_cells(summary[key], unit))
    table.add_section()
    for stage, spread in summary["server_ms"].items():
        table.add_row(Text(f"Server: {stage}"), *_cells(spread, "ms"), style="dim")
    return Group(Text(describe_load(summary), style="bold"), table, *_notes(summary))


def sweep_table(levels: Sequence[Summary], most_callers: int) -> RenderableType:
    table = _table("Callers", "First audio p50", "p95", "Throughput", "Underruns", "Errors")
    for level in levels:
        table.add_row(
            str(level["concurrency"]),
            *_cells(level["first_audio_ms"], "ms")[:2],
            _figure(level["throughput"], "×"),
            str(level["underruns"]),
            str(level["errors"]),
            style="red" if level["concurrency"] > most_callers else None,
        )
    verdict = f"Most callers served with no underrun or error: {most_callers}"
    if most_callers == levels[-1]["concurrency"]:
        verdict += ", the most tried; raise --concurrency to go on"
    return Group(table, Text(verdict + "\n", style="bold"))


def _notes(summary: Summary) -> Iterator[Text]:
    yield Text(f"Replies     {summary['served']} served, {summary['refusals']} refused")
    yield Text(
        f"Throughput  {_figure(summary['throughput'], '×')} real time,"
        f" {summary['audio_seconds']:,.0f} s of audio"
    )
    yield Text(
        f"Underruns   {summary['underruns']}"
        f" (in {summary['requests_with_underruns']} of {summary['requests']} requests)"
        f" for a listener with a {summary['buffer_ms']:g} ms buffer",
        style="red" if summary["underruns"] else "",
    )
    yield Text(f"Errors      {summary['errors']}", style="red" if summary["errors"] else "")
    for key, prefix in (("error_messages", ""), ("cancel_error_messages", "while timing cancel: ")):
        for message, count in list(summary[key].items())[:5]:
            yield Text(f"  {count} × {prefix}{message}", style="red")
    yield Text(f"Bench CPU   {summary['bench_cores']:.0%} of a core")
    if (lag := summary["bench_lag_ms"]["p99"] or 0) > _NOTABLE_LAG_MS:
        yield Text(
            f"The bench itself ran {lag:.0f} ms late at p99, which these timings include."
            " Give it a core or a machine of its own.",
            style="yellow",
        )


def _table(first: str, *others: str) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, pad_edge=False)
    for header in others:
        table.add_column(header, justify="right")
    return table


def _cells(spread: Spread, unit: str) -> list[str]:
    return [_figure(value, unit) for value in spread.values()]


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    return f"{value:,.2f}×" if unit == "×" else f"{value:,.1f} {unit}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
