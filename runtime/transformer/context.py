"""What a request to a stack can have: positions, and a key for its noise."""

import numpy as np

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


def draw_key(random: np.random.Generator) -> int:
    """A token's number is added to it, in 32 bits."""
    return int(random.integers(2**31 - MAX_POSITIONS))


def next_key(key: int) -> int:
    """For another try, which must leave the keys of later segments as they were."""
    return draw_key(np.random.default_rng(key))
