"""What a server's callers hold and which errors they have met, over all of its front ends."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Literal

from ..errors import LegatoError, OverloadedError
from ..session.ledger import Ledger
from .config import Limits
from .preferences import Preferences


class Tally(Ledger):
    """Make it in the engine's process, once the routes and so all kinds of error are imported."""

    def __init__(self, rows: int = 0) -> None:
        super().__init__(
            counts=sorted({f"error {kind.code}" for kind in _kinds(LegatoError)}),
            levels=["connections", "wyoming", "uploads", "clips", "held_bytes", "comparisons"],
            rows=rows,
        )
        self.engine_pid = os.getpid()
        self.preferences = Preferences(shared=rows > 0)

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
