"""The command group: loads a command when it is asked for, and turns errors into one line."""

import copy
import importlib
from typing import Any

import click

from ...errors import LegatoError
from ..console import write_utf8
from .imports import unswept

# Each is a module here with a ``command``. They import torch only once they run a model.
_COMMANDS = ("serve", "say", "voices", "bench", "check", "cluster")


class _Commands(click.Group):
    def main(self, *arguments: Any, **settings: Any) -> Any:
        write_utf8()
        # On Windows, click would look for variables and wildcards even in the text to be spoken.
        settings["windows_expand_args"] = False
        return super().main(*arguments, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with unswept():
            command: click.Command = importlib.import_module(f"..{cmd_name}", __name__).command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name and command and not ctx.resilient_parsing:
            _refuse_repeats(ctx, name, command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except LegatoError as error:
            raise click.ClickException(" ".join(str(error).split())) from error
        except BrokenPipeError:
            raise  # click exits quietly, as a program in a pipeline should.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


def _refuse_repeats(
    parent: click.Context, name: str, command: click.Command, args: list[str]
) -> None:
    """Of a flag that is given two values, click would keep the last without a word."""
    context = click.Context(command, parent, name, resilient_parsing=True)
    options = [param for param in command.params if isinstance(param, click.Option)]
    collectors: list[click.Parameter] = []
    for option in map(copy.copy, options):
        option.multiple = True
        collectors.append(option)
    parser = click.Command(name, params=collectors).make_parser(context)
    values, rest, _ = parser.parse_args(list(args))
    for option in options:
        if not option.multiple and len(set(values.get(str(option.name), ()))) > 1:
            message = f"{option.opts[0]} takes one value, and was given several; keep one."
            raise click.UsageError(message, context)
    if (
        isinstance(command, click.Group)
        and rest
        and (inner := command.get_command(context, rest[0]))
    ):
        _refuse_repeats(context, rest[0], inner, rest[1:])


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="legato")
def main() -> None:
    """Streaming speech that starts at once and equals the one-shot decode."""
