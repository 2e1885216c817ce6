"""Whether there is room for one more stream. Like the scheduler, this reads no clock."""

from ..errors import OverloadedError

# Streams may claim this share of the engine. The rest is for sockets and for starting up.
LIMIT = 0.8
# A reader that has taken nothing for this long, and whose audio has run out, is not listening.
ABANDONED = 2.0
_RETRY_AFTER = 1.0


def pace(left: float, slack: float) -> float:
    """Audio seconds a second that bring the ``left`` seconds in time, from ``slack`` ahead."""
    return 1 - slack / (left + slack)


def check_count(streams: int, most: int) -> None:
    """Raise unless one more stream may join that many."""
    if streams >= most:
        raise OverloadedError(
            f"the server is at its limit of {most} streams; retry in a second", _RETRY_AFTER
        )


def check_load(taken: float, share: float, *, backlog: bool) -> None:
    """Raise unless a stream that needs ``share`` of the engine fits beside what is ``taken``.

    A ``backlog`` of streams that have yet to start shows a surge before their cost can.
    """
    if taken and (backlog or taken + share > LIMIT):
        raise OverloadedError(
            "the server is full: another stream would cause gaps; retry in a second", _RETRY_AFTER
        )
