"""Bounds the text that waits to be spoken, over the whole server. Amounts are in characters."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import OverloadedError
from .callers import Caller
from .stats import Stats
from .unspoken import MAX_TEXT

SERVER_CHARS = 64_000_000
# A connection may hold this whatever others do. It is more than Legato's client sends ahead.
ASSURED_CHARS = 40_000
# A team can mint any number of parties. Together they get so many times what they leave.
_TEAM_FACTOR = 3


class Backlog:
    """Text cannot be taken back, so a party gets only as much as it leaves for the others."""

    def __init__(self, stats: Stats) -> None:
        self._stats = stats

    def has_room(self, caller: Caller, chars: int) -> bool:
        held = self._stats.text.of(caller) + chars
        if held <= ASSURED_CHARS:
            return True
        # Long queues stop sooner, which leaves room for their own party's single utterances.
        limit = SERVER_CHARS if held <= MAX_TEXT else SERVER_CHARS // 2
        left = limit - self._stats.total("text") - chars
        if caller.team and self._stats.text.of_team(caller.team) + chars > _TEAM_FACTOR * left:
            return False
        return self._stats.text.of_party(caller) + chars <= left

    def add(self, caller: Caller, chars: int) -> None:
        """A negative amount gives some back."""
        if chars:
            self._stats.text.add(caller, chars)
            self._stats.add("text", chars)

    @contextmanager
    def holding(self, caller: Caller, chars: int) -> Iterator[None]:
        if not self.has_room(caller, chars):
            raise OverloadedError("too much text is waiting; retry later, or send it in parts")
        self.add(caller, chars)
        try:
            yield
        finally:
            self.add(caller, -chars)
