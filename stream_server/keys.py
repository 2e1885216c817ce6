"""The keys that open a server: the owner's, and each team's."""

import hashlib
from collections.abc import Iterable

from ..errors import UnauthorizedError
from ..session.config import Team
from .tokens import Key

# What everyone holds on a server that has no keys.
NO_KEY = Key("")


class Keys:
    """A reload makes another."""

    def __init__(self, owners: str | None, teams: Iterable[Team]) -> None:
        keys = [Key(team.key, team.name) for team in teams] + ([Key(owners)] if owners else [])
        self._by_team = {key.team: key for key in keys}
        self._by_digest = {_digest(key.secret.encode()): key for key in keys}

    def __len__(self) -> int:
        return len(self._by_team)

    def matching(self, offered: bytes) -> Key | None:
        """Digests are compared, so the time that this takes gives away nothing of a key."""
        return self._by_digest.get(_digest(offered))

    def held_by(self, team: str | None) -> Key | None:
        return self._by_team.get(team)

    def check(self, key: Key) -> None:
        """Raise if a reload has withdrawn the key that a connection was opened with."""
        if self and key != self.held_by(key.team):
            raise UnauthorizedError("the server's keys have changed; connect with a current one")


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
