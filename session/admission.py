"""Whether there is room for one more stream. Like the scheduler, this reads no clock."""

from collections.abc import Collection
from typing import Protocol

from ..errors import OverloadedError

# Streams may claim this share of the engine. The rest is for sockets and for starting up.
LIMIT = 0.8
# A reader that has taken nothing for this long, and whose audio has run out, is not listening.
ABANDONED = 2.0
_RETRY_AFTER = 1.0


class Claimant(Protocol):
    def claim(self, now: float) -> float:
        """The share of the engine that it takes to feed this stream in real time."""


def pace(left: float, slack: float) -> float:
    """Audio seconds a second that bring the ``left`` seconds in time, from ``slack`` ahead."""
    return 1 - slack / (left + slack)


def load(streams: Collection[Claimant], now: float) -> float:
    """The share of the engine that is spoken for.

    This is what listeners need, not how busy the engine is: one fast reader keeps it fully busy.
    """
    return sum(stream.claim(now) for stream in streams)


def admit(streams: Collection[Claimant], share: float, max_streams: int | None, now: float) -> None:
    """Raise unless a stream that needs ``share`` of the engine may join."""
    if max_streams is not None:
        if len(streams) >= max_streams:
            raise OverloadedError(
                f"the server is at its limit of {max_streams} streams; retry in a second",
                _RETRY_AFTER,
            )
    elif (taken := load(streams, now)) and taken + share > LIMIT:
        raise OverloadedError(
            "the server is full: another stream would cause gaps; retry in a second", _RETRY_AFTER
        )
