"""Flags that several commands share, each also read from a LEGATO_* variable."""

import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import click
from click.core import ParameterSource

from ...session.config import ServiceConfig
from ..client.remote import Option

Function: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Function], Function]
ConfigT = TypeVar("ConfigT")

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class CommaList(click.types.StringParamType):
    """A repeatable flag whose variable is a list with commas, since paths may hold spaces."""

    def split_envvar_value(self, rv: str) -> Sequence[str]:
        return [item.strip() for item in rv.split(",") if item.strip()]

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value:
            self.fail("it is empty.", param, ctx)
        return str(value)


class Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):  # It passes any range, since no comparison with it is true.
            self.fail("nan is not a number of seconds.", param, ctx)
        return seconds


class TextToSay(click.types.StringParamType):
    """Text to say. A file's name is refused and not read, since the text may be a stranger's."""

    def __init__(self, fix: str) -> None:
        self._fix = fix

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value != "-" and os.path.exists(value) and not os.path.isdir(value):  # noqa: PTH110, PTH112
            self.fail(f"{value!r} is the name of a file; {self._fix}.", param, ctx)
        return str(value)


PASTED_WORDS = TextToSay('give the words in it, as with "$(cat FILE)"')


def _text_encoding(
    _context: click.Context, _option: click.Parameter, name: str | None
) -> str | None:
    try:
        if name is not None:
            "text".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter(
            f"{name!r} is not an encoding, such as utf-8, gbk, shift-jis or windows-1251."
        ) from None
    return name


encoding_flag = click.option(
    "--encoding",
    callback=_text_encoding,
    metavar="NAME",
    help="The text file's, such as gbk or windows-1251. Without it, it is guessed.",
)


def flag(name: str, *other_names: str, **settings: Any) -> Decorator:
    """``click.option``, with ``--some-name`` also read from ``LEGATO_SOME_NAME``."""
    variable = "LEGATO_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, *other_names, envvar=variable, show_envvar=True, **settings)


def option_value(written: str) -> Option:
    """OpenAI's body tells 1.5 from "1.5"."""
    try:
        value: Option = json.loads(written)
    except ValueError:
        return written
    return value


def _option_pairs(
    _context: click.Context, _option: click.Parameter, pairs: Sequence[str]
) -> dict[str, Option]:
    options: dict[str, Option] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.")
        if name in ("url", "api_key"):
            raise click.BadParameter(f"{name} is not an option of a stream.")
        parsed = option_value(value)
        if name in options and options[name] != parsed:
            raise click.BadParameter(f"{name} is given two values; keep one.")
        options[name] = parsed
    return options


option_flag = click.option(
    "--option",
    "options",
    multiple=True,
    callback=_option_pairs,
    metavar="NAME=VALUE",
    help="Any other option of the stream, such as noise_scale=0. Repeatable.",
)


def stream_options(*names: str) -> dict[str, Option]:
    """The command's ``--option`` pairs, and those of its flags ``names`` that were given."""
    context = click.get_current_context()
    options: dict[str, Option] = dict(context.params["options"])
    for name in names:
        source, value = context.get_parameter_source(name), context.params[name]
        if source is ParameterSource.DEFAULT or value is None:
            continue
        if name not in options:
            options[name] = value
        elif options[name] != value and source is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name} and --option {name}= differ; keep one.")
    return options


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def from_flags(kind: type[ConfigT], flags: Mapping[str, Any], **extra: Any) -> ConfigT:
    """Build a configuration dataclass from the flags that are named like its fields."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in flags.items() if name in names}, **extra)


class _NamesFamilies(click.Option):
    """Its help is filled in from the installed families, which are imported only if it is shown."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from ...models.installed import families, titles
        from ...models.registry import DEFAULT_MODEL

        record = super().get_help_record(ctx)
        assert record is not None
        return record[0], record[1].format(
            sources="; ".join(f"{each.title}: {each.sources}" for each in families().values()),
            quantizing=titles(lambda family: family.quantizes),
            default=DEFAULT_MODEL,
        )


_DEFAULTS = ServiceConfig()

# ``from_flags(ServiceConfig, flags)`` reads these.
model_flags = together(
    flag(
        "--model",
        "models",
        multiple=True,
        type=CommaList(),
        metavar="M",
        cls=_NamesFamilies,
        help="{sources}. Repeat it for more; the first gives the default voice. Without it, "
        "{default}.",
    ),
    flag("--device", default=_DEFAULTS.device, help="auto, cpu, cuda, cuda:1 and so on."),
    flag(
        "--dtype",
        default=_DEFAULTS.dtype,
        type=click.Choice(["auto", "float32", "float16", "bfloat16"]),
        help="The generator's precision.",
    ),
    flag(
        "--quantization",
        type=click.Choice(["int8", "fp8"]),
        cls=_NamesFamilies,
        help="8-bit weights for {quantizing}: quicker, in half the memory, "
        "and a little less exact. fp8 needs an NVIDIA GPU, Ada or later.",
    ),
    flag(
        "--gpu-memory",
        type=click.FloatRange(0, min_open=True),
        metavar="GIB",
        help="The most that Legato takes of the card, over all its models. Without it, their "
        "caches take half of what the weights leave free.",
    ),
    flag(
        "--decoder",
        default=_DEFAULTS.decoder,
        type=click.Choice(["window", "ring"]),
        help="The streaming decoder. Both give the same audio.",
    ),
    flag(
        "--threads",
        type=click.IntRange(1, max(64, 4 * (os.cpu_count() or 1))),
        metavar="N",
        help="Compute threads. Without it, the physical cores that the process may use.",
    ),
    flag(
        "--voices-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="Where cloned voices are kept. Without it, the user's data folder.",
    ),
    flag("--pronunciations", type=EXISTING_FILE, help="A list of words and how to say them."),
)
