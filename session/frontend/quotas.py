"""Holds each team to its own ``max_streams``, however much room the server has."""

from functools import partial

from ...errors import OverloadedError
from ..config import Team
from ..scheduling.tunables import PATIENCE
from .callers import Caller, Holdings
from .line import Lines


class Quotas:
    """Streams are counted with or without a limit, since a reload may set one."""

    def __init__(self, streams: Holdings) -> None:
        self._streams = streams
        self._lines = Lines()

    async def take(self, team: Team) -> None:
        """Count one more stream, after a brief wait if the team has all that it may, or raise."""
        if not await self._lines[team.name].wait(partial(self._try, team), PATIENCE):
            raise OverloadedError(
                f"this key is at its limit of {team.max_streams} streams; retry when one has ended"
            )

    def give_back(self, team: Team) -> None:
        self._add(team, -1)

    def _add(self, team: Team, count: int) -> None:
        self._streams.add(Caller.whole(team.name), count)

    async def _open_everywhere(self, team: Team) -> int:
        return self._streams.of_team(team.name)

    async def _try(self, team: Team) -> bool:
        # Counted before the check, so two front ends that race cannot both take the last one.
        self._add(team, 1)
        fits = False
        try:
            fits = not team.max_streams or await self._open_everywhere(team) <= team.max_streams
        finally:
            if not fits:
                self.give_back(team)
        return fits
