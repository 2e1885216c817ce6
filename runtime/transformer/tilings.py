"""How a matrix product is cut into tiles. The choice decides its speed, and none of its bits."""

from functools import cache
from typing import NamedTuple

import torch

from ..kernels.cuda.card import Card


class Tiling(NamedTuple):
    """One side of a tile is 64 or more, so that a card uses one instruction for all of them."""

    tokens: int
    outputs: int
    # A tile's sides must be powers of two, so it may have a second part of so many more outputs.
    more_outputs: int
    depth: int  # the bytes of each row that one turn of the loop takes
    stages: int
    warps: int
    # The microseconds that a tile took on an H200: for each KiB of a row, and once.
    time_per_kib: float
    time_once: float
    # Whether each core's program takes many tiles, and loads the next while it stores the last.
    persistent: bool = False

    def tiles(self, tokens: int, outputs: int) -> int:
        return -(-tokens // self.tokens) * -(-outputs // (self.outputs + self.more_outputs))


_TILINGS = [
    # With fewer stages, two of these would share a core while other cores stood idle.
    Tiling(16, 64, 0, 256, 7, 4, 0.60, 1.10),
    Tiling(32, 64, 0, 256, 6, 4, 0.96, 1.09),
    Tiling(64, 64, 0, 256, 6, 4, 1.17, 1.15),
    Tiling(64, 128, 0, 128, 8, 4, 1.50, 1.81),
    Tiling(128, 64, 0, 128, 8, 4, 1.49, 1.81),
    Tiling(64, 128, 32, 128, 8, 4, 1.91, 2.28),
    Tiling(128, 128, 0, 128, 6, 4, 2.50, 2.80, persistent=True),
    Tiling(128, 128, 32, 128, 6, 4, 3.73, 3.35),
    Tiling(128, 256, 0, 128, 4, 8, 5.15, 2.80, persistent=True),
]
FEWEST_TOKENS = _TILINGS[0].tokens
_FLOAT32 = Tiling(64, 64, 0, 128, 3, 4, 0.0, 0.0)
_LEAST_STAGES = 3  # with fewer, loading and multiplying hardly overlap
# Of shared memory, beside the stages.
_BARRIER_BYTES, _STORING_BYTES = 1 << 10, 32 << 10


@cache
def tilings_for(card: Card, itemsize: int) -> list[Tiling]:
    """Those that fit in the card's shared memory."""
    if itemsize == 4:
        # Such a product is the sum of three in tf32, in an order that the tiling decides.
        return [_FLOAT32]
    fitting = []
    for tiling in _TILINGS:
        rows = tiling.tokens + tiling.outputs + tiling.more_outputs
        room = card.shared_bytes - _BARRIER_BYTES - _STORING_BYTES * tiling.persistent
        stages = min(tiling.stages, room // (rows * tiling.depth))
        if stages >= _LEAST_STAGES:
            fitting.append(tiling._replace(stages=stages))
    return fitting


def choose_tiling(card: Card, x: torch.Tensor, outputs: int) -> Tiling:
    """The one that should be quickest, if each core takes one tile at a time."""

    def time(tiling: Tiling) -> float:
        rounds = -(-tiling.tiles(len(x), outputs) // card.cores)
        return rounds * (tiling.time_per_kib * x.shape[1] * x.itemsize / 1024 + tiling.time_once)

    # The smallest tiles are quick only if each weight is read once.
    fitting = tilings_for(card, x.itemsize)
    return min((t for t in fitting if t.tokens > FEWEST_TOKENS or len(x) <= t.tokens), key=time)
