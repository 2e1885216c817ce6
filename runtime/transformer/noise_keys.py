"""The key from which a request's sampling noise is hashed."""

import numpy as np

from .stack import MAX_POSITIONS


def draw_key(random: np.random.Generator) -> int:
    """A token's number is added to it, in 32 bits."""
    return int(random.integers(2**31 - MAX_POSITIONS))


def next_key(key: int) -> int:
    """For another try, which must leave the keys of later segments as they were."""
    return draw_key(np.random.default_rng(key))
