"""How a matrix product is cut into tiles. The choice decides its speed, and none of its bits."""

from functools import cache
from typing import Any, NamedTuple

import torch


class Tiling(NamedTuple):
    """One side of a tile is 64 or more, so that a card uses one instruction for all of them."""

    tokens: int
    outputs: int
    # A tile's sides must be powers of two, so it may have a second part of so many more outputs.
    # In a gated product, that part is what the first one gates.
    more_outputs: int
    depth: int  # the bytes of each row that one turn of the loop takes
    stages: int
    warps: int
    # The microseconds that a tile took on an H200: for each KiB of a row, and once.
    time_per_kib: float
    time_once: float

    def width(self, gated: bool) -> int:
        """The outputs that a tile stores."""
        return self.outputs if gated else self.outputs + self.more_outputs

    def tiles(self, tokens: int, outputs: int, gated: bool) -> int:
        return -(-tokens // self.tokens) * -(-outputs // self.width(gated))


_PLAIN = [
    Tiling(16, 64, 0, 256, 5, 4, 0.81, 0.94),
    Tiling(32, 64, 0, 256, 6, 4, 0.96, 1.09),
    Tiling(64, 64, 0, 256, 6, 4, 1.17, 1.15),
    Tiling(64, 128, 0, 128, 8, 4, 1.50, 1.81),
    Tiling(64, 128, 32, 128, 8, 4, 1.91, 2.28),
    Tiling(128, 128, 0, 128, 7, 4, 2.38, 2.79),
    Tiling(128, 128, 64, 128, 5, 8, 4.38, 2.60),
]
_GATED = [
    Tiling(16, 64, 64, 256, 3, 4, 2.00, 0.60),
    Tiling(64, 64, 64, 128, 3, 4, 2.07, 0.67),
    Tiling(128, 64, 64, 128, 7, 4, 2.95, 3.76),
    Tiling(128, 128, 128, 128, 4, 8, 5.44, 3.85),
]
_LEAST_STAGES = 3  # with fewer, loading and multiplying hardly overlap
_BARRIER_BYTES = 1024


class Card(NamedTuple):
    cores: int
    shared_bytes: int
    # Whether it has the tensor memory accelerator, which copies whole tiles.
    has_tma: bool


@cache
def card_of(device: torch.device) -> Card:
    if device.type != "cuda":
        return Card(2, 227 << 10, True)  # Triton's interpreter
    card: Any = torch.cuda.get_device_properties(device)  # its stub lacks the shared memory
    return Card(card.multi_processor_count, card.shared_memory_per_block_optin, card.major >= 9)


@cache
def tilings_for(card: Card, itemsize: int, gated: bool) -> list[Tiling]:
    """Those that fit in the card's shared memory."""
    tilings, fitting = _GATED if gated else _PLAIN, []
    if itemsize == 4:
        # A float32 product is the sum of three in tf32, in an order that the tiling decides.
        square = next(each for each in tilings if each.tokens == each.outputs)
        return [square._replace(depth=128, stages=_LEAST_STAGES)]
    for tiling in tilings:
        rows = tiling.tokens + tiling.outputs + tiling.more_outputs
        stages = min(tiling.stages, (card.shared_bytes - _BARRIER_BYTES) // (rows * tiling.depth))
        if stages >= _LEAST_STAGES:
            fitting.append(tiling._replace(stages=stages))
    return fitting


def choose_tiling(card: Card, x: torch.Tensor, outputs: int, gated: bool) -> Tiling:
    """The one that should be quickest, if each core takes one tile at a time."""

    def time(tiling: Tiling) -> float:
        rounds = -(-tiling.tiles(len(x), outputs, gated) // card.cores)
        return rounds * (tiling.time_per_kib * x.shape[1] * x.itemsize / 1024 + tiling.time_once)

    return min(tilings_for(card, x.itemsize, gated), key=time)
