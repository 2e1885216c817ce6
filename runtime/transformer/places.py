"""Where the tokens of a pass stand in their sequences, and which of them share a prefix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

# So many tokens that share a prefix read it together.
SHARING_TOKENS = 16


class Places(NamedTuple):
    """Where the tokens of a pass stand. Each field is [tokens], and all zeros for padding."""

    # The sequence's row of the page table. Its tokens are adjacent and in order.
    slots: Tensor
    positions: Tensor
    # The length of the prefix that the token comes after; 0 if it has none, or is part of it.
    prefixes: Tensor
    # The tokens that come after a prefix, those of each prefix together.
    sharers: Tensor
    # Each tile of ``sharers``: where it begins, and how many it holds.
    tile_firsts: Tensor
    tile_counts: Tensor


def plan_places(
    lines: NDArray[np.int32], prefixes: NDArray[np.int32], first_pages: NDArray[np.int32]
) -> None:
    """Complete [tokens, fields of ``Places``], which holds slots and positions and else zeros.

    The other arguments are by slot. Sequences that start in the same page share their prefix.
    """
    slots, positions, after, sharers, tile_firsts, tile_counts = lines.T
    lengths = prefixes[slots]
    after[:] = lengths * (positions >= lengths)
    if not len(tokens := np.flatnonzero(after)):
        return
    pages = first_pages[slots[tokens]]
    order = pages.argsort(kind="stable")
    pages = pages[order]
    ranks = np.arange(len(pages)) - pages.searchsorted(pages)
    edges = np.append(np.flatnonzero(ranks % SHARING_TOKENS == 0), len(pages))
    sharers[: len(tokens)] = tokens[order]
    tile_firsts[: len(edges) - 1], tile_counts[: len(edges) - 1] = edges[:-1], np.diff(edges)
