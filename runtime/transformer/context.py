"""The positions that a request to a stack can have."""

from ...errors import TooLargeError
from .pages import PAGE, Pages, gap_after
from .stack import MAX_POSITIONS


def context_length(pages: Pages, shared: int = 0) -> int:
    """The positions that a request can have, were it alone in the cache."""
    return min(MAX_POSITIONS, pages.capacity * PAGE - gap_after(shared))


def room_after(tokens: int, shared: int, pages: Pages, spare: int = 0) -> int:
    """The positions that a prompt leaves, less ``spare``. It is an error if there are none."""
    context = context_length(pages, shared)
    if (room := context - tokens - spare) < 1:
        raise TooLargeError(
            f"the voice and the text take {tokens} of the model's {context} "
            "positions; use a shorter clip, transcript or sentence"
        )
    return room
