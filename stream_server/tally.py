"""What a server's callers hold and which errors they have met, over all of its front ends."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Literal, TypeAlias, get_args

from ..errors import LegatoError, OverloadedError
from ..session.frontend.callers import Caller, Holdings
from ..session.ledger import Ledger
from .config import Limits
from .preferences import Preferences

# Heavy work, of which only so much may be waiting or running.
Job: TypeAlias = Literal["uploads", "clips", "comparisons"]


class Tally(Ledger):
    """Make it in the engine's process, once the routes and so all kinds of error are imported."""

    def __init__(self, rows: int = 0) -> None:
        super().__init__(
            counts=sorted({f"error {kind.code}" for kind in _kinds(LegatoError)}),
            levels=["connections", "wyoming", "held_bytes"],
            rows=rows,
        )
        self.engine_pid = os.getpid()
        self.preferences = Preferences(shared=rows > 0)
        self._by_team = {kind: Holdings(rows) for kind in ("connections", *get_args(Job))}

    def use_row(self, row: int) -> None:
        super().use_row(row)
        for held in self._by_team.values():
            held.use_row(row)

    def vacate(self, row: int) -> None:
        super().vacate(row)
        for held in self._by_team.values():
            held.vacate(row)

    @contextmanager
    def team_job(
        self, kind: Job, team: str | None, keys: int, most: int, refusal: LegatoError
    ) -> Iterator[None]:
        """A job cannot be taken back, so past ``most`` each key may still have its even part."""
        held = self._by_team[kind]
        held.add(Caller.whole(team), 1)
        try:
            if sum(held.of_teams()) > most and held.of_team(team) > max(most // max(keys, 1), 1):
                raise refusal
            yield
        finally:
            held.add(Caller.whole(team), -1)

    @contextmanager
    def team_connection(self, team: str | None, keys: int, limits: Limits) -> Iterator[None]:
        """A connection cannot be taken back, so half of them are kept for the keys, evenly."""
        kept, held = limits.connections // 2 // keys, self._by_team["connections"]
        with self.connection("connections", limits):
            held.add(Caller.whole(team), 1)
            try:
                # Until half are taken, all that is kept for the others is certainly free.
                if self.total("connections") > limits.connections / 2 and held.of_team(team) > kept:
                    beyond = sum(max(count - kept, 0) for count in held.of_teams())
                    if beyond > limits.connections - kept * keys:
                        raise OverloadedError(
                            "this key has its share of the server's connections; "
                            "try again shortly, or raise --max-connections"
                        )
                yield
            finally:
                held.add(Caller.whole(team), -1)

    def connection(
        self, kind: Literal["connections", "wyoming"], limits: Limits
    ) -> AbstractContextManager[None]:
        refusal = OverloadedError(
            f"the server is at its limit of {limits.connections} connections; "
            "try again shortly, or raise --max-connections"
        )
        return self.holding(kind, limits.connections, refusal)


def _kinds(error: type[LegatoError]) -> Iterator[type[LegatoError]]:
    yield error
    for subclass in error.__subclasses__():
        yield from _kinds(subclass)
