"""Documents that lie end to end in one row, each attending both ways and only to itself."""

from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

TILE = 64  # the tokens that one program of a kernel takes


def cut_tiles(lengths: Sequence[int]) -> list[tuple[int, int, int]]:
    """Each tile's first token, and its document's first and past-the-last."""
    spans = [(stop - n, stop) for n, stop in zip(lengths, accumulate(lengths), strict=True)]
    return [(start, *span) for span in spans for start in range(*span, TILE)]


def lengths_of(tiles: Tensor) -> list[int]:
    """The documents that were cut into these tiles. It waits for the device."""
    starts, firsts, stops = tiles.T
    lengths: list[int] = (stops - firsts)[starts == firsts].tolist()
    return lengths


def attend(q: Tensor, k: Tensor, v: Tensor, lengths: list[int]) -> Tensor:
    """Each is [tokens, its heads, head_dim]."""
    parts = (x[None].transpose(1, 2).split_with_sizes(lengths, 2) for x in (q, k, v))
    mixed = [
        F.scaled_dot_product_attention(queries, keys, values, enable_gqa=True)[0].transpose(0, 1)
        for queries, keys, values in zip(*parts, strict=True)
    ]
    return torch.cat(mixed)
