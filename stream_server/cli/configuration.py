"""A server's settings: its flags, then its variables, then its file, which can be read again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from click.core import ParameterSource

from ...errors import BadOptionError, ModelError
from ...session.config import ServiceConfig
from ..config import Setup
from .config_file import ConfigFile, Place
from .options import EXISTING_FILE, flag, from_flags
from .server_flags import server_config

log = logging.getLogger(__name__)

config_flag = flag(
    "--config",
    type=EXISTING_FILE,
    help="A TOML file of these settings, and of teams' keys. SIGHUP or POST /v1/reload rereads it.",
)


class Configuration:
    """Make it while the command runs."""

    def __init__(self) -> None:
        self._context = context = click.get_current_context()
        self._options = {
            option.opts[0].removeprefix("--").replace("-", "_"): option
            for option in context.command.params
            if isinstance(option, click.Option) and option.name != "config"
        }
        self._file: ConfigFile | None = None

    def read(self) -> Setup:
        """Raise a ``ConfigError`` if the file has a mistake."""
        flags: dict[str, Any] = dict(self._context.params)
        if path := flags["config"]:
            self._file = file = ConfigFile(path, self._options)
            for name, value in file.flags(self._context).items():
                field = str(self._options[name].name)
                if not self._is_given(name):
                    flags[field] = value
                elif flags[field] != value:
                    log.warning("%s in %s is unused, since a flag or variable sets it", name, path)
            flags["aliases"] = tuple((file.aliases() | dict(flags["aliases"])).items())
            flags |= {"teams": file.teams(flags["api_key"]), "dictionaries": file.dictionaries()}
        by_name = {name: flags[str(option.name)] for name, option in self._options.items()}
        return Setup(from_flags(ServiceConfig, flags), server_config(flags), by_name)

    @contextmanager
    def placing(self) -> Iterator[None]:
        """Some mistakes show only once models are loaded. Give them their place in the file."""
        try:
            yield
        except (BadOptionError, ModelError) as error:
            place, problem = _blame(error)
            if place[1:] and place[1] in self._options:
                problem += f"; if you meant the server's {place[1]}, move it above [alias]"
            if self._file and self._file.has(place) and not self._is_given(place[0]):
                raise self._file.mistake(place, problem) from None
            raise

    def _is_given(self, name: str) -> bool:
        source = self._context.get_parameter_source(str(self._options[name].name))
        return source is not ParameterSource.DEFAULT


def _blame(error: BadOptionError | ModelError) -> tuple[Place, str]:
    if isinstance(error, ModelError):
        return ("model",), str(error)
    return tuple(error.option.removeprefix("--").split(" ", 1)), error.problem
