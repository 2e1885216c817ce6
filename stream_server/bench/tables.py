"""Lays a summary out for the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from .comparison import MEASURES, Measure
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


def describe_server(summary: Summary) -> str:
    known = (f"{key} {summary[key]}" for key in ("version", "model", "voice") if summary[key])
    return ", ".join([summary["address"], f"{summary['api']} API", *known])


def run_table(summary: Summary) -> RenderableType:
    table = _table("", *(f"p{p}" for p in PERCENTILES))
    for label, key, unit in _ROWS:
        if summary[key]["p50"] is not None:
            table.add_row(label, *_cells(summary[key], unit))
    table.add_section()
    for stage, spread in summary["server_ms"].items():
        table.add_row(Text(f"Server: {stage}"), *_cells(spread, "ms"), style="dim")
    heading = Text(describe_load(summary), style="bold")
    return Group(heading, Text(describe_server(summary)), table, *_notes(summary))


def comparison_table(summaries: Sequence[Summary]) -> RenderableType:
    """A column for each server, by its number. ``summaries`` have their ratios."""
    numbered = list(enumerate(summaries, start=1))
    table = _table("", *(f"Server {number}" for number, _ in numbered))
    for measure in MEASURES:
        if any(measure.of(summary) is not None for summary in summaries):
            cells = (compared(measure, summary, is_first=n == 1) for n, summary in numbered)
            table.add_row(measure.label, *cells)
    table.add_section()
    for key in ("served", "refusals", "errors", "underruns"):
        table.add_row(key.capitalize(), *(str(summary[key]) for summary in summaries))
    return Group(
        *(Text(f"Server {number}: {describe_server(summary)}") for number, summary in numbered),
        *(Text(load, style="bold") for load in dict.fromkeys(map(describe_load, summaries))),
        table,
        Text("In brackets is the ratio to server 1. Lower is better for times in ms."),
        *(
            Text.assemble(f"Server {number}: ", warning)
            for number, summary in numbered
            for warning in _warnings(summary)
        ),
    )


def compared(measure: Measure, summary: Summary, *, is_first: bool) -> str:
    figure, ratio = _figure(measure.of(summary), measure.unit), summary["ratios"][measure.name]
    return figure if is_first or ratio is None else f"{figure} ({ratio:.3g})"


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
    yield Text(f"Bench CPU   {summary['bench_cores']:.0%} of a core")
    yield Text(f"Errors      {summary['errors']}", style="red" if summary["errors"] else "")
    yield from _warnings(summary)


def _warnings(summary: Summary) -> Iterator[Text]:
    for key, prefix in (("error_messages", ""), ("cancel_error_messages", "while timing cancel: ")):
        for message, count in list(summary[key].items())[:5]:
            yield Text(f"  {count} × {prefix}{message}", style="red")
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
    if not unit:
        return f"{value:,}"
    return f"{value:,.2f}×" if unit == "×" else f"{value:,.1f} {unit}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
