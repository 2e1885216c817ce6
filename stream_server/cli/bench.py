"""``legato bench``: measure a running server as its callers hear it."""

import asyncio
import importlib.util
import json
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBars

from ..bench.callers import Api, Target
from ..bench.load import TEXTS, Load, Progress, Run, measure, sweep
from ..bench.summary import is_clean, summarize
from ..bench.tables import run_table, sweep_table
from .options import flag, from_flags, option_flag

_DEFAULTS = Load()
_SWEEP_CEILING = 512
_COUNT = click.IntRange(min=1)
_POSITIVE = click.FloatRange(min=0, min_open=True)


def _finite(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number.")
    return value


def _plot_path(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Refuse now what would otherwise fail after the whole run."""
    if path is None:
        return None
    if importlib.util.find_spec("matplotlib") is None:
        raise click.BadParameter("plots need matplotlib: pip install matplotlib")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("the name must end in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}.")
    return path


_number = partial(click.option, type=_POSITIVE, callback=_finite)


@click.command("bench")
@click.argument("url")
@click.option(
    "--concurrency",
    type=_COUNT,
    metavar="N",
    help="Callers, each making one request after another. Without it, 1. With --sweep, the most "
    f"to try; without it, {_SWEEP_CEILING}.",
)
@click.option(
    "--requests",
    type=_COUNT,
    metavar="N",
    help=f"Requests to time. Without it, {_DEFAULTS.requests} or two a caller, whichever is more.",
)
@click.option("--text", "texts", multiple=True, help="What to say. Repeat it to take turns.")
@_number("--rate", metavar="R", help="Open loop: start R requests a second, as Poisson arrivals.")
@_number("--tokens-per-second", metavar="R", help="Send the text a word at a time at this pace.")
@click.option("--sweep", "is_sweep", is_flag=True, help="Find the most callers with no underrun.")
@_number("--max-first-audio-ms", metavar="MS", help="With --sweep, also limit first audio at p95.")
@click.option(
    "--api",
    type=click.Choice(["legato", "openai"]),
    default="legato",
    help="Use /v1/stream, or /v1/audio/speech on any server that has it. With openai, each "
    "--option is a field of the body, such as model=tts-1.",
)
@flag("--api-key", metavar="K", help="The server's key.")
@click.option("--voice", help="Without it, the server's default, or alloy with --api openai.")
@option_flag
@click.option(
    "--warmup", type=click.IntRange(min=0), default=_DEFAULTS.warmup, help="Untimed requests first."
)
@click.option(
    "--cancels",
    type=click.IntRange(min=0),
    default=_DEFAULTS.cancels,
    help="Further requests that are cancelled at their first audio, to time that.",
)
@_number(
    "--buffer-ms",
    type=click.FloatRange(min=0),
    default=_DEFAULTS.buffer * 1000,
    metavar="MS",
    help="How long the simulated listener waits before it plays.",
)
@_number(
    "--timeout",
    default=_DEFAULTS.timeout,
    metavar="SECONDS",
    help="A request fails after this long without audio.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of a table.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_plot_path,
    help="Draw the run into this .png, .svg or .pdf file.",
)
def command(url: str, api: Api, api_key: str | None, voice: str | None, **flags: Any) -> None:
    """Measure the latency and capacity of the server at URL."""
    target = Target(url, api, api_key, ({"voice": voice} if voice else {}) | flags["options"])
    load = _load(flags)
    passes = partial(is_clean, max_first_audio_ms=flags["max_first_audio_ms"])
    with _progress_bars() as bars:
        if flags["is_sweep"]:
            levels = asyncio.run(sweep(target, load, passes, partial(_bar, bars)))
            run = max(filter(passes, levels), key=_callers, default=levels[0])
        else:
            levels, run = [], asyncio.run(measure(target, load, _bar(bars)))
    _print(run, levels, _callers(run) if passes(run) else 0, as_json=flags["as_json"])
    if not run.served:
        raise click.ClickException(f"every request failed: {run.traces[0].error}")
    if flags["plot"]:
        from ..bench.plot import draw

        draw(run, levels, flags["plot"])


def _load(flags: dict[str, Any]) -> Load:
    if flags["rate"] and (flags["concurrency"] or flags["is_sweep"]):
        raise click.UsageError("--rate sets the load by itself; drop --concurrency and --sweep.")
    if flags["max_first_audio_ms"] and not flags["is_sweep"]:
        raise click.UsageError("--max-first-audio-ms needs --sweep.")
    if not all(text.strip() for text in flags["texts"]):
        raise click.UsageError("--text needs something to say.")
    callers = flags["concurrency"] or (_SWEEP_CEILING if flags["is_sweep"] else 1)
    requests = _DEFAULTS.requests if flags["is_sweep"] else max(_DEFAULTS.requests, 2 * callers)
    filled = {
        "texts": flags["texts"] or TEXTS,
        "concurrency": callers,
        "requests": flags["requests"] or requests,
    }
    return from_flags(Load, flags | filled, buffer=flags["buffer_ms"] / 1000)


def _progress_bars() -> ProgressBars:
    console = Console(stderr=True)
    return ProgressBars(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,  # drawing takes time from the loop that does the timing
        disable=not console.is_terminal,
    )


def _bar(bars: ProgressBars, callers: int | None = None) -> Progress:
    task = bars.add_task("Measuring" if callers is None else f"Callers: {callers}", total=None)
    return lambda done, total: bars.update(task, completed=done, total=total)


def _callers(run: Run) -> int:
    return run.load.concurrency


def _print(run: Run, levels: Sequence[Run], most_callers: int, *, as_json: bool) -> None:
    summary, swept = summarize(run), [summarize(level) for level in levels]
    if as_json:
        extra = {"most_callers": most_callers, "sweep": swept} if swept else {}
        click.echo(json.dumps(summary | extra))
        return
    console = Console()
    if swept:
        console.print(sweep_table(swept, most_callers))
    console.print(run_table(summary))
