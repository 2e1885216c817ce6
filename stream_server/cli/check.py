"""``legato check``"""

import asyncio
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...codecs.audio.pcm import wav_header
from ...session.config import ServiceConfig
from .options import PASTED_WORDS, flag, from_flags, model_flags, option_flag, stream_options

if TYPE_CHECKING:
    from ...session.diagnostics.check import Comparison
    from ...session.diagnostics.crowd import Repeats

_TEXT = "This sample was decoded in small pieces, while it was being made. Listen for the joins."


@click.command("check")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    default="legato-check.wav",
    help="Where the sample is written, to listen to.",
)
@click.option("--text", type=PASTED_WORDS, default=_TEXT, show_default=False, help="What to say.")
@flag("--voice", help="A voice of the model, or a cloned one.")
@click.option("--no-words", is_flag=True, help="Do not have Whisper check the words.")
@option_flag
@model_flags
def command(output: Path, text: str, no_words: bool, **flags: Any) -> None:
    """Confirm that a model's streamed audio equals its one-shot decode, and says the text.

    Exits with status 1 if either streaming decoder differs, if the seed gives other bytes in a
    crowd, or if Whisper hears the wrong words. The words are checked only with the whisper extra.
    """
    if len(flags["models"]) > 1:
        raise click.UsageError("Check one --model at a time.")
    if not output.parent.is_dir():
        raise click.UsageError(f"There is no folder {output.parent} for --output.")
    from ...session.diagnostics.check import check
    from ...session.diagnostics.crowd import LARGEST_CROWD
    from ...session.service import Service
    from .check_words import Verdict, judge_words

    options = {"seed": 0, **stream_options("voice")}
    config = replace(from_flags(ServiceConfig, flags), max_streams=LARGEST_CROWD)
    with closing(Service.load(config)) as service:
        report = asyncio.run(check(service, text, options))
    wav = wav_header(report.format, len(report.audio)) + report.audio
    output.write_bytes(wav)
    seconds = len(report.audio) / report.format.sample_bytes / report.format.sample_rate
    click.echo(f"model   {report.model}, voice {report.voice}, {report.backend}")
    for comparison in report.comparisons:
        click.echo(f"{comparison.kind:7} {_verdict(comparison)}")
    click.echo(f"crowd   {_crowd_verdict(report.repeats)}")
    click.echo(f"sample  {output}, {seconds:.1f} s")
    words = (
        Verdict("not checked: --no-words")
        if no_words
        else judge_words(wav, text, report.language, english_text=text == _TEXT)
    )
    click.echo(f"words   {words.line}")
    if report.truncated:
        click.echo("Warning: the model did not stop by itself and was cut off.", err=True)
    if not all(comparison.passed for comparison in report.comparisons):
        raise click.ClickException(
            "streamed audio differs from the one-shot decode; please report this with the above"
        )
    if report.repeats and report.repeats.same < report.repeats.spoken:
        raise click.ClickException(
            "the same seed gave other audio in a crowd; please report this with the above"
        )
    if words.wrong:
        raise click.ClickException(
            f"{output} does not say the text; listen to it, and check the weights and --dtype. "
            "If it does, Whisper misheard: pass --no-words"
        )


def _crowd_verdict(repeats: "Repeats | None") -> str:
    if repeats is None:
        return "not checked: only the fused kernels give the same bytes under any load"
    verdict = "ok" if repeats.same == repeats.spoken else "MISMATCH"
    return (
        f"{verdict}: the same bytes in {repeats.same} of {repeats.spoken} repeats, "
        f"among {repeats.crowd} speakers"
    )


def _verdict(comparison: "Comparison") -> str:
    if comparison.error == 0:
        return f"ok: {comparison.chunks} chunks, identical to the one-shot decode"
    return (
        f"{'ok' if comparison.passed else 'MISMATCH'}: {comparison.chunks} chunks, "
        f"off by {comparison.error:.1e} of the peak, where {comparison.allowed:g} is allowed"
    )
