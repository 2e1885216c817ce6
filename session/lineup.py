"""What a server offers its callers at one time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ..models.description import Description
from ..text.pronunciations import Pronunciations
from .config import ServiceConfig, Team


@dataclass(frozen=True)
class Lineup:
    """It never changes: a reload makes another, and every front end switches to that."""

    # The first gives the default voice.
    models: tuple[Description, ...]
    # Each name, and the voice that it stands for.
    aliases: Mapping[str, str]
    pronunciations: Pronunciations | None
    teams: Mapping[str, Team]
    # Lists that a request may choose by their ids.
    dictionaries: Mapping[str, Pronunciations]

    @classmethod
    def of(cls, config: ServiceConfig, models: Sequence[Description] = ()) -> Self:
        """This reads the server's own pronunciation list."""
        listed = Pronunciations.from_file(config.pronunciations) if config.pronunciations else None
        teams = {team.name: team for team in config.teams}
        return cls(tuple(models), dict(config.aliases), listed, teams, dict(config.dictionaries))

    @cached_property
    def premade(self) -> frozenset[str]:
        """The ids of the models' own voices."""
        return frozenset(voice.id for model in self.models for voice in model.voices)
