"""``legato say``"""

import asyncio
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from ...codecs.audio.formats import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE, AudioFormat
from ...errors import BadInputError
from ...session.config import ServiceConfig
from ..client import Client, Done, Event, Ignored, Segment
from ..client.conversation import Conversation
from ..client.remote import Option
from ..recording.output import drafts_removed_if_terminated
from ..recording.player import Player
from ..recording.recorder import FILE_FORMATS, Recorder
from ..recording.source import Pipe, Text, TextSource, open_part
from .imports import unswept
from .options import (
    TextToSay,
    encoding_flag,
    flag,
    from_flags,
    model_flags,
    option_flag,
    stream_options,
)

_DASH = Path("-")
_PATH = click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path)
_OPTIONS = ("voice", "speed", "volume", "language", "seed", "decoder")
_SERVER_SIDE = {field.name for field in fields(ServiceConfig)} - {"decoder"}


@click.command("say")
@click.argument(
    "text", required=False, type=TextToSay("put --file before it, or pipe the name in to hear it")
)
@click.option(
    "--file",
    "-f",
    "files",
    type=_PATH,
    multiple=True,
    help="Speak this file of text or subtitles; - is standard input. Repeat it for more.",
)
@encoding_flag
@click.option(
    "--output",
    "-o",
    type=_PATH,
    help="The audio file; - is standard output. Without it, the speech is played.",
)
@flag(
    "--format",
    "file_format",
    type=click.Choice(FILE_FORMATS),
    help="Without it, by the output's extension, else wav.",
)
@flag(
    "--sample-rate",
    type=click.IntRange(MIN_SAMPLE_RATE, MAX_SAMPLE_RATE),
    metavar="HZ",
    help="Without it, the voice's own.",
)
@click.option("--subtitles", type=_PATH, help="Also write this .srt or .vtt file.")
@flag("--loudness", type=float, metavar="LUFS", help="Bring the file to this, such as -16.")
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
    text: str | None, files: Sequence[Path], output: Path | None, url: str | None, **flags: Any
) -> None:
    """Speak TEXT, files or standard input (-), aloud or into an audio file.

    Piped text is spoken as it arrives.
    """
    source = _source(text, files, flags["encoding"], [output, flags["subtitles"]])
    options = {**_options(flags, remote=url is not None), "encoding": "pcm_f32le"}
    recorder = _recorder(output, flags)
    with drafts_removed_if_terminated(), recorder, ExitStack() as stack:
        conversation: Conversation
        if url is None:
            with unswept():
                from ...session.service import Service
                from ..library.loopback import LocalConversation

            # There is no other server to send a refused caller to.
            config = from_flags(ServiceConfig, flags, max_streams=sys.maxsize)
            service = stack.enter_context(closing(Service.load(config, once=True)))
            conversation = LocalConversation(service, options)
        else:
            conversation = Client(url, api_key=flags["api_key"], **options)
        done = asyncio.run(_record(conversation, source, recorder))
    if done.truncated:
        click.echo("Warning: the model reached its frame cap; some words may be missing.", err=True)


async def _record(conversation: Conversation, source: TextSource, recorder: Recorder) -> Done:
    async def events() -> AsyncIterator[Event]:
        task = progress.add_task("Speaking", total=source.length)
        async for event in conversation.speak(source):
            if isinstance(event, Segment):
                progress.advance(task, len(event.text))
            elif isinstance(event, Ignored):
                click.echo(f"Warning: {event.control}: {event.reason}.", err=True)
            yield event
        progress.update(task, description="Finishing")

    async with conversation:
        with _progress(source) as progress:
            given = AudioFormat(conversation.ready.sample_rate, "pcm_f32le")
            return await recorder.record(events(), given, source.name)


def _progress(source: TextSource) -> Progress:
    console = Console(stderr=True)
    return Progress(
        "{task.description}",
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        # A pipe has no length, and a bar would be drawn over text that is being typed.
        disable=source.length is None or not console.is_terminal,
    )


def _recorder(output: Path | None, flags: Mapping[str, Any]) -> Recorder:
    asked = {name: flags[name] for name in ("file_format", "sample_rate", "subtitles", "loudness")}
    typed = click.get_current_context().get_parameter_source("file_format")
    if output is None and typed is ParameterSource.COMMANDLINE:
        raise click.UsageError("--format is that of a file; give -o FILE, or -o - for a pipe.")
    if output is None:
        asked["file_format"] = "raw"
    destination = Player() if output is None else None if output == _DASH else output
    try:
        return Recorder(destination, encoding="pcm_s16le", **asked)
    except BadInputError as error:
        raise click.UsageError(f"{error}.") from None


def _source(
    text: str | None, files: Sequence[Path], encoding: str | None, outputs: list[Path | None]
) -> TextSource:
    if text is not None and files:
        raise click.UsageError("Give TEXT or --file, not both.")
    if text is not None and text != "-":
        if encoding:
            raise click.UsageError("--encoding is that of a text file or a pipe, not of TEXT.")
        return TextSource([Text(text, "TEXT")])
    if text is None and not files and sys.stdin.isatty():
        raise click.UsageError("Give TEXT, --file, or - to read standard input.")
    return TextSource([_part(file, encoding, outputs) for file in files or [_DASH]])


def _part(file: Path, encoding: str | None, outputs: list[Path | None]) -> Text | Pipe:
    if file == _DASH:
        stdin = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
        return Pipe(stdin, "standard input", encoding)
    if any(output and output.exists() and output.samefile(file) for output in outputs):
        raise click.UsageError("The output would replace the text file.")
    return open_part(file, encoding)


def _options(flags: Mapping[str, Any], *, remote: bool) -> dict[str, Option]:
    context = click.get_current_context()
    for param in context.command.params:
        typed = context.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE
        if remote and typed and param.name in _SERVER_SIDE:
            raise click.UsageError(f"With --url, {param.opts[0]} is the server's to choose.")
    if "encoding" in flags["options"]:
        raise click.UsageError("The audio's encoding follows from --format; it is not an --option.")
    return stream_options(*_OPTIONS)
