"""Reads the file of ``--config``. A mistake is one line, with its place and the nearest name."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeAlias

import click

from ...errors import BadInputError, did_you_mean
from ...session.config import MAX_VOICES, Team
from ...session.voices.names import checked_team
from ...text.files import read_text_file
from ...text.pronunciations import Pronunciations
from ..failures import ConfigError
from .server_flags import checked_key

# The names that lead to a value, from the top of the file.
Place: TypeAlias = tuple[str, ...]

_TABLES = ("alias", "keys", "dictionaries")
_TEAM_SETTINGS = ("key", "max_streams", "max_voices", "pronunciations", "dictionaries")
_MARK = "-marked"


class ConfigFile:
    """``options`` are the command's flags, by the names that they have in the file."""

    def __init__(self, path: Path, options: Mapping[str, click.Option]) -> None:
        self._path = path
        self._options = options
        with self._checking(()):
            self._text = read_text_file(path)
            self._top = tomllib.loads(self._text)
        self._refuse_unknown((), self._top, {*options, *_TABLES})

    def flags(self, context: click.Context) -> dict[str, Any]:
        """What the file gives for each flag, checked as the flag's own value would be."""
        return {n: self._flag(context, n, v) for n, v in self._top.items() if n not in _TABLES}

    def aliases(self) -> dict[str, str]:
        table = self._named_table("alias")
        for name, voice in table.items():
            if not (name.strip() and isinstance(voice, str) and voice.strip()):
                problem = 'must be NAME = "VOICE", with quotes around a name that has a dot'
                raise self.mistake(("alias", name), problem)
        return dict(table)

    def teams(self, owners_key: str | None) -> tuple[Team, ...]:
        holders = {owners_key: "api_key"}
        teams = tuple(map(self._team, self._named_table("keys")))
        folders: dict[str, str] = {}
        for team in teams:
            # On some systems their folders of voices would be the same one.
            if (twin := folders.setdefault(team.name.casefold(), team.name)) != team.name:
                raise self.mistake(("keys", team.name), f"differs from {twin} only in case")
            own = f"keys.{team.name}"
            if (holder := holders.setdefault(team.key, own)) != own:
                problem = f"is the same as {holder}; give each a key of its own"
                raise self.mistake(("keys", team.name, "key"), problem)
        return teams

    def dictionaries(self) -> tuple[tuple[str, Pronunciations], ...]:
        return tuple(self._lists(("dictionaries",), self._named_table("dictionaries")).items())

    def has(self, place: Place) -> bool:
        return self._line_of(place) is not None

    def mistake(self, place: Place, problem: str) -> ConfigError:
        line = f", line {number}" if (number := self._line_of(place)) else ""
        name = f"{'.'.join(place):.200}: " if place else ""
        return ConfigError(" ".join(f"{self._path}{line}: {name}{problem}".split()))

    def _flag(self, context: click.Context, name: str, given: object) -> Any:
        option = self._options[name]
        if isinstance(given, list) and not option.multiple:
            raise self.mistake((name,), "takes one value, not a list")
        words = [self._word(name, each) for each in (given if isinstance(given, list) else [given])]
        with self._checking((name,)):
            return option.process_value(context, words if option.multiple else words[0])

    def _word(self, name: str, given: object) -> str:
        """As it would be typed, since click would round 1.5 and count ``true`` as 1."""
        option = self._options[name]
        if type(given) not in ((bool,) if option.is_flag else (str, int, float)):
            wanted = "true or false" if option.is_flag else "a number, or text in quotes"
            raise self.mistake((name,), f"must be {wanted}")
        word = str(given)
        if isinstance(option.type, click.Path) or (name == "model" and self._is_beside(word)):
            return str(self._beside(word))
        if isinstance(option.type, click.Choice) and word.lower() not in option.type.choices:
            choices = option.type.choices
            near = did_you_mean(word, choices)
            raise self.mistake((name,), f"{word!r:.80}{near} is none of {', '.join(choices)}")
        return word

    def _team(self, name: str) -> Team:
        place = "keys", name
        table = self._table(place, self._top["keys"][name])
        self._refuse_unknown(place, table, _TEAM_SETTINGS)
        if not isinstance(key := table.get("key"), str):
            raise self.mistake(place, 'needs key = "SECRET"')
        for limit, least in (("max_streams", 1), ("max_voices", 0)):
            if type(most := table.get(limit, least)) is not int or most < least:
                raise self.mistake((*place, limit), f"must be a whole number, {least} or more")
        with self._checking(place):
            checked_team(name)
        with self._checking((*place, "key")):
            key = checked_key(key)
        listed = table.get("pronunciations")
        return Team(
            name,
            key,
            table.get("max_streams"),
            None if listed is None else self._list((*place, "pronunciations"), listed),
            self._lists((*place, "dictionaries"), table.get("dictionaries", {})),
            table.get("max_voices", MAX_VOICES),
        )

    def _lists(self, place: Place, given: object) -> dict[str, Pronunciations]:
        table = self._table(place, given)
        return {name: self._list((*place, name), listed) for name, listed in table.items()}

    def _list(self, place: Place, given: object) -> Pronunciations:
        with self._checking(place):
            if isinstance(given, str):
                return Pronunciations.from_file(self._beside(given))
            if isinstance(given, dict):
                return Pronunciations(given)
        raise self.mistake(place, 'must be a file\'s name, or a table such as { SQL = "sequel" }')

    def _named_table(self, name: str) -> Mapping[str, Any]:
        """One in which the names are the user's own."""
        table = self._table((name,), self._top.get(name, {}))
        for own, value in table.items():
            # "host" may well be an alias, but a key must not be quoted as a voice that is missing.
            if own == "api_key" or (own in self._options and not isinstance(value, str | dict)):
                raise self._misplaced((name, own))
        return table

    def _table(self, place: Place, given: object) -> Mapping[str, Any]:
        if not isinstance(given, dict):
            raise self.mistake(place, f"must be a table, under a line [{'.'.join(place):.200}]")
        return given

    def _refuse_unknown(
        self, place: Place, table: Mapping[str, Any], known: Collection[str]
    ) -> None:
        for name in table:
            if name in known:
                continue
            if name in self._options:
                raise self._misplaced((*place, name))
            hint = did_you_mean(name, known) or f"; it takes {', '.join(sorted(known))}"
            raise self.mistake((*place, name), f"there is no such setting{hint}")

    def _misplaced(self, place: Place) -> ConfigError:
        return self.mistake(place, f"{place[-1]} is the server's; move it above the first [table]")

    def _beside(self, name: str) -> Path:
        """Paths start from the file's folder, so that it means the same from anywhere."""
        return self._path.absolute().parent / Path(name).expanduser()

    def _is_beside(self, name: str) -> bool:
        with suppress(OSError, RuntimeError):  # It is too long, or no user has that home.
            return bool(name) and self._beside(name).exists()
        return False

    @contextmanager
    def _checking(self, place: Place) -> Iterator[None]:
        try:
            yield
        except click.BadParameter as error:
            raise self.mistake(place, error.message) from None
        except OSError as error:
            raise self.mistake(place, f"cannot read {error.filename}: {error.strerror}") from None
        except tomllib.TOMLDecodeError as error:
            raise self.mistake(place, f"this is not valid TOML: {error}") from None
        except BadInputError as error:
            raise self.mistake(place, str(error)) from None

    def _line_of(self, place: Place) -> int | None:
        """The parser keeps no positions, so this is the line where a change renames the value."""
        for name in re.finditer(re.escape(place[-1]), self._text) if any(place) else ():
            before, after = self._text[: name.end()], self._text[name.end() :]
            with suppress(tomllib.TOMLDecodeError, KeyError, TypeError):
                table = reduce(getitem, place[:-1], tomllib.loads(before + _MARK + after))
                if place[-1] + _MARK in table:
                    return before.count("\n") + 1
        return None
