"""The command group: loads a command when it is asked for, and turns errors into one line."""

import importlib

import click

from ...errors import LegatoError

# Each is a module here with a ``command``. They import torch only once they run a model.
_COMMANDS = ("serve", "say", "voices", "bench", "check", "cluster")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"..{cmd_name}", __name__).command
        return command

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


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="legato")
def main() -> None:
    """Streaming speech that starts at once and equals the one-shot decode."""
