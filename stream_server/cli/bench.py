"""``legato bench``: measure running servers as their callers hear them."""

import asyncio
import importlib.util
import json
import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args
from urllib.parse import parse_qsl

import click
from click.core import ParameterSource
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, RenderableColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBars
from rich.text import Text

from ..bench.audience import Audience
from ..bench.callers import Api, Target
from ..bench.comparison import with_ratios
from ..bench.load import TEXTS, Load, LoadRun, Progress, measure, sweep, warm_up
from ..bench.servers import find_api, identify
from ..bench.summary import Summary, is_clean, summarize
from ..bench.tables import comparison_table, run_table, sweep_table
from ..client.remote import Address
from .options import (
    EXISTING_FILE,
    PASTED_WORDS,
    flag,
    from_flags,
    option_flag,
    option_value,
    stream_options,
)
from .voices import add_to_server, delete_from_server

_DEFAULTS = Load()
_APIS = get_args(Api)
_SWEEP_CEILING = 512
_COUNT = click.IntRange(min=1)
_POSITIVE = click.FloatRange(min=0, min_open=True)
_NOT_NEGATIVE = click.FloatRange(min=0)
_NEEDS = {
    "--max-first-audio-ms": "--sweep",
    "--transcript": "--clone",
    **dict.fromkeys(("--ramp", "--retry", "--reconnect", "--processes"), "--duration"),
}
_EXCLUDES = {
    "--rate": ("--concurrency", "--sweep"),
    "--duration": ("--requests", "--rate", "--sweep", "--cancels"),
    "--clone": ("--voice",),
}


class _Result(NamedTuple):
    run: LoadRun
    # A sweep's runs, of which ``run`` is the best.
    levels: Sequence[LoadRun]
    summary: Summary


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
@click.argument("urls", nargs=-1, required=True, metavar="URL [URL]...")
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
@click.option(
    "--text",
    "texts",
    type=PASTED_WORDS,
    multiple=True,
    help="What to say. Repeat it to take turns.",
)
@_number("--rate", metavar="R", help="Open loop: start R requests a second, as Poisson arrivals.")
@_number("--tokens-per-second", metavar="R", help="Send the text a word at a time at this pace.")
@click.option("--sweep", "is_sweep", is_flag=True, help="Find the most callers with no underrun.")
@_number("--max-first-audio-ms", metavar="MS", help="With --sweep, also limit first audio at p95.")
@_number(
    "--duration",
    metavar="SECONDS",
    help="Callers listen in real time, and ask again when a reply has been played, for this long.",
)
@_number(
    "--ramp",
    type=_NOT_NEGATIVE,
    default=_DEFAULTS.ramp,
    metavar="SECONDS",
    help="Before --duration, the uncounted time over which the callers arrive.",
)
@_number(
    "--retry",
    default=_DEFAULTS.retry,
    metavar="SECONDS",
    help="With --duration, how long a refused caller waits before it tries again.",
)
@click.option("--reconnect", is_flag=True, help="With --duration, a new connection for each try.")
@click.option(
    "--processes",
    type=_COUNT,
    default=1,
    metavar="N",
    help="With --duration, the processes that share the callers.",
)
@click.option(
    "--api",
    type=click.Choice(_APIS),
    help="Use /v1/stream, or OpenAI's /v1/audio/speech. Without it, the first that each server "
    "has. With openai, each --option is a field of the body, such as model=tts-1.",
)
@flag("--api-key", metavar="K", help="The server's key.")
@click.option("--voice", help="Without it, the server's default, or alloy with --api openai.")
@click.option(
    "--clone",
    type=EXISTING_FILE,
    metavar="CLIP",
    help="Speak in a voice cloned from this clip, and delete it from the server afterwards.",
)
@click.option("--transcript", type=PASTED_WORDS, help="The words spoken in the clip of --clone.")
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
    type=_NOT_NEGATIVE,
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
def command(urls: Sequence[str], api: Api | None, api_key: str | None, **flags: Any) -> None:
    """Measure the latency and capacity of the server at URL, or compare several.

    A URL's query holds the settings of that server alone, as in
    'http://host:8880?voice=af_heart&model=kokoro'. It may also have api and api_key.
    """
    context = click.get_current_context()
    _check_together(context)
    load = _load(flags)
    # The variable holds a key to Legato, which the others in a comparison should not be sent.
    from_variable = context.get_parameter_source("api_key") is ParameterSource.ENVIRONMENT
    others_key = None if from_variable and len(urls) > 1 else api_key
    targets = [_target(url, api, {"legato": api_key, "openai": others_key}) for url in urls]
    with ExitStack() as stack:
        clip, transcript = flags["clone"], flags["transcript"]
        targets = [stack.enter_context(_cloned(target, clip, transcript)) for target in targets]
        # All are reached first, so that a mistyped URL does not waste the runs before it.
        identities = [asyncio.run(identify(target, load)) for target in targets]
        results = [
            _run(target, identity, load, flags)
            for target, identity in zip(targets, identities, strict=True)
        ]
    if len(results) == 1:
        _report(results[0], flags["plot"], as_json=flags["as_json"])
    else:
        _compare(results, flags["plot"], as_json=flags["as_json"])
    for run, _, summary in results:
        if not run.traces:
            raise click.ClickException("no reply was asked for in that time; raise --duration")
        if not run.served:
            where = f" to {summary['address']}" if len(results) > 1 else ""
            raise click.ClickException(f"every request{where} failed: {run.traces[0].error}")


def _target(url: str, api: Api | None, keys: Mapping[Api, str | None]) -> Target:
    base = Address.parse(url).base
    url, own = base._replace(query="").geturl(), dict(parse_qsl(base.query))
    chosen = own.pop("api", api) or asyncio.run(find_api(url))
    if chosen not in _APIS:
        raise click.UsageError(f"api in a URL must be {' or '.join(_APIS)}.")
    api = cast(Api, chosen)
    key = own.pop("api_key", keys[api])
    options = {name: option_value(value) for name, value in own.items()}
    return Target(url, api, key, stream_options("voice") | options)


def _run(target: Target, identity: Summary, load: Load, flags: dict[str, Any]) -> _Result:
    passes = partial(is_clean, max_first_audio_ms=flags["max_first_audio_ms"])
    with _progress_bars(identity["address"]) as bars:
        if flags["is_sweep"]:
            levels = asyncio.run(sweep(target, load, passes, partial(_bar, bars)))
            run = max(filter(passes, levels), key=_callers, default=levels[0])
            most = _callers(run) if passes(run) else 0
            swept = {"most_callers": most, "sweep": list(map(summarize, levels))}
            return _Result(run, levels, identity | summarize(run) | swept)
        if load.duration:
            asyncio.run(warm_up(target, load))
            with Audience(min(flags["processes"], load.concurrency)) as audience:
                run = asyncio.run(audience.measure(target, load, _bar(bars)))
        else:
            run = asyncio.run(measure(target, load, _bar(bars)))
    return _Result(run, [], identity | summarize(run))


def _check_together(context: click.Context) -> None:
    given = [
        option.opts[0]
        for option in context.command.params
        if context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
    ]
    for name in given:
        if name in _NEEDS and _NEEDS[name] not in given:
            raise click.UsageError(f"{name} needs {_NEEDS[name]}.")
        if clashes := [other for other in _EXCLUDES.get(name, ()) if other in given]:
            raise click.UsageError(f"{name} does not go with {clashes[0]}; drop one of them.")


@contextmanager
def _cloned(target: Target, clip: Path | None, transcript: str | None) -> Iterator[Target]:
    """The target, speaking in the clip's voice if there is one."""
    if clip is None:
        yield target
        return
    name = f"bench-{secrets.token_hex(4)}"  # no voice of the server's, and no other bench's
    voice = add_to_server(target.url, target.api_key, name, clip.read_bytes(), transcript)
    try:
        yield replace(target, options={**target.options, "voice": voice})
    finally:
        delete_from_server(target.url, target.api_key, voice)


def _load(flags: dict[str, Any]) -> Load:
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


def _progress_bars(address: str) -> ProgressBars:
    console = Console(stderr=True)
    return ProgressBars(
        RenderableColumn(Text(address)),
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


def _callers(run: LoadRun) -> int:
    return run.load.concurrency


def _report(result: _Result, plot: Path | None, *, as_json: bool) -> None:
    run, levels, summary = result
    if as_json:
        click.echo(json.dumps(summary))
    else:
        if levels:
            Console().print(sweep_table(summary["sweep"], summary["most_callers"]))
        Console().print(run_table(summary))
    if plot and run.served:
        from ..bench.plot import draw

        draw(run, levels, plot)


def _compare(results: Sequence[_Result], plot: Path | None, *, as_json: bool) -> None:
    summaries = with_ratios([result.summary for result in results])
    if as_json:
        click.echo(json.dumps({"servers": summaries}))
    else:
        Console().print(comparison_table(summaries))
    if plot:
        from ..bench.plot import draw_comparison

        draw_comparison([result.run for result in results], summaries, plot)
