"""``legato say``"""

import asyncio
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from ...codecs.audio.formats import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE, Container
from ...session.config import ServiceConfig
from ..client.remote import Option
from ..say.recording import record
from ..say.sink import open_output
from ..say.source import Source
from ..say.speech import local_speech, remote_speech
from .options import flag, from_flags, model_flags, option_flag

_DASH = Path("-")
_PATH = click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path)
_CONTAINERS: Mapping[str, Container] = {
    **{f".{name}": name for name in get_args(Container)},
    ".pcm": "raw",
    ".ogg": "opus",
}
_OPTIONS = ("voice", "speed", "volume", "language", "seed")
_SERVER_SIDE = ("models", "device", "dtype", "threads", "voices_dir", "pronunciations")


@click.command("say")
@click.argument("text", required=False)
@click.option("--file", "-f", type=_PATH, help="Speak this text file; - is standard input.")
@click.option(
    "--output", "-o", type=_PATH, required=True, help="The audio file; - is standard output."
)
@flag(
    "--format",
    "container",
    type=click.Choice(get_args(Container)),
    help="Without it, by the output's extension, else wav.",
)
@flag(
    "--sample-rate",
    type=click.IntRange(MIN_SAMPLE_RATE, MAX_SAMPLE_RATE),
    metavar="HZ",
    help="Without it, the voice's own.",
)
@flag("--voice", help="A voice of the model, or a cloned one.")
@flag("--speed", type=float, help="From 0.25 to 4.")
@flag("--volume", type=float, help="A factor from 0 to 4.")
@flag("--language", metavar="TAG", help="The text's, such as de or pt-BR.")
@flag("--seed", type=int, help="The same seed, voice and text give the same audio.")
@option_flag
@flag("--url", help="Ask this server in place of loading a model.")
@flag("--api-key", metavar="K", help="The server's key.")
@model_flags
def command(
    text: str | None,
    file: Path | None,
    output: Path,
    container: Container | None,
    url: str | None,
    **flags: Any,
) -> None:
    """Speak TEXT, a file or standard input (-) into an audio file.

    Piped text is spoken as it arrives.
    """
    container = container or _container_of(output)
    source = _source(text, file, output)
    options = _options(flags, remote=url is not None)
    with ExitStack() as stack:
        stream = stack.enter_context(open_output(None if output == _DASH else output))
        if url is None:
            from ...session.service import Service

            service = stack.enter_context(closing(Service.load(from_flags(ServiceConfig, flags))))
            speech = local_speech(service, options, source)
        else:
            speech = remote_speech(url, flags["api_key"], options, source)
        done = asyncio.run(record(speech, source, stream, container, flags["sample_rate"]))
    if done.truncated:
        click.echo("Warning: the model reached its frame cap; some words may be missing.", err=True)


def _container_of(output: Path) -> Container:
    extension = output.suffix.lower() or ".wav"
    if extension not in _CONTAINERS:
        raise click.UsageError(
            f"No format has the extension {extension}. Use one of {', '.join(_CONTAINERS)}, "
            "or give --format."
        )
    return _CONTAINERS[extension]


def _source(text: str | None, file: Path | None, output: Path) -> Source:
    if text is not None and file is not None:
        raise click.UsageError("Give TEXT or --file, not both.")
    if text is not None and text != "-":
        return Source(text, "TEXT")
    if file is not None and file != _DASH:
        if output.exists() and output.samefile(file):
            raise click.UsageError("The output would replace the text file.")
        return Source.from_file(file)
    if text is None and file is None and sys.stdin.isatty():
        raise click.UsageError("Give TEXT, --file, or - to read standard input.")
    stdin = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
    return Source(stdin, "standard input")


def _options(flags: Mapping[str, Any], *, remote: bool) -> dict[str, Option]:
    context = click.get_current_context()
    for param in context.command.params:
        typed = context.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE
        if remote and typed and param.name in _SERVER_SIDE:
            raise click.UsageError(f"With --url, {param.opts[0]} is the server's to choose.")
    options = {name: flags[name] for name in _OPTIONS if flags[name] is not None}
    if context.get_parameter_source("decoder") is not ParameterSource.DEFAULT:
        options["decoder"] = flags["decoder"]
    if "encoding" in flags["options"]:
        raise click.UsageError("The encoding follows from --format; it is not an --option.")
    return {**options, **flags["options"]}
