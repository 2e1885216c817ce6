"""Groups a decoder's ops into launches, and chooses their tiles."""

import copy
import math
from functools import partial
from typing import NamedTuple

from triton import cdiv

from ...networks.ops import Op, Value, View
from ...networks.program import Program
from .card import Card

# One tile must hold all the channels that it mixes.
_WIDEST_MIXED, _WIDEST_HALF_MIXED = 128, 192
_ALIGNED_RATE, _HALF_ALIGNED_RATE = 32, 512


class Tile(NamedTuple):
    rows: int
    columns: int
    depth: int
    stages: int
    more_columns: int = 0
    warps: int = 4
    # A limit for each thread, so that one program's sums overlap another's stores.
    registers: int | None = None
    # Each stream begins on a whole tile, which wastes too much where a frame has few rows.
    aligned: bool = False

    @property
    def width(self) -> int:
        return self.columns + self.more_columns


class Unit(NamedTuple):
    """One launch. ``last`` is ``first``, or an op of one tap that alone reads it."""

    node: int
    first: Op
    last: Op


def group_ops(program: Program, *, half: bool) -> tuple[list[Unit], Program]:
    """Return the launches, and the program with the values that they store and their lifetimes."""
    units: list[Unit] = []
    inner = set()
    for node, op in program.nodes():
        if units and units[-1].first is units[-1].last and _only_mixes(program, node, half):
            units[-1] = Unit(node, units[-1].first, op)
            inner.add(node - 1)
        else:
            units.append(Unit(node, op, op))
    launched = copy.copy(program)
    launched.last_reader = {
        value: reader + (reader in inner)
        for value, reader in program.last_reader.items()
        if value.node not in inner
    }
    return units, launched


def _only_mixes(program: Program, node: int, half: bool) -> bool:
    """Whether this op can take its input from the registers of the one before it."""
    before, op, value = program.ops[node - 2], program.ops[node - 1], Value(node - 1, True)
    return (
        op.source == View(value, 0, op.columns)
        and op.taps == 1
        and before.columns == op.columns <= (_WIDEST_HALF_MIXED if half else _WIDEST_MIXED)
        and (program.stored(node - 1), program.last_reader[value]) == ([value], node)
        and all(view.value != value for view in op.addends)
        and (before.addends, before.scale, len(op.bias)) == ([], 1, 1)
        and all(type(o) is Op and o.phases == 1 and not o.gated for o in (before, op))
    )


def precise_tile(unit: Unit, rate: int) -> Tile:
    """``rate`` is its rows a frame. A batch has no say, since a depth orders the three products."""
    _, depth, width = unit.first.weight.shape
    aligned = rate >= _ALIGNED_RATE
    # The deepest layers have few rows, so only small tiles spread one stream over the device.
    if (depth >= 512 and unit.first is unit.last) or 32 < width <= 64:
        return Tile(64, 64, 64 if depth > 32 else 32, stages=3, aligned=aligned)
    if width > 64:
        return Tile(64, 128, 32, stages=4, aligned=aligned)
    if width > 16 or unit.first.gated:
        return Tile(64, 32, 32, stages=3, aligned=aligned)
    return Tile(128, 16, 32 if depth > 16 else 16, stages=3, aligned=aligned)


def half_tile(unit: Unit, rate: int, frames: int, card: Card) -> Tile:
    """For a batch of so many frames. Every tile sums one product in the same order.

    These were the quickest on an H200 for Qwen3-TTS's decoder.
    """
    _, depth, width = unit.first.weight.shape
    step, long_step = (math.gcd(cdiv(depth, 32) * 32, most) for most in (64, 128))
    tile = partial(Tile, aligned=rate >= _HALF_ALIGNED_RATE)
    if width <= 16 and not unit.first.gated:
        return tile(128, 16, 32, stages=4)
    if width <= 64:
        return tile(64, 64 if width > 32 else 32, step, stages=4)
    if unit.first is not unit.last and width > 128:
        return tile(128, 128, step, stages=3, more_columns=64, warps=8)
    if -width % 96 < -width % 128:
        return tile(128, 64, step, stages=3 if step == 64 else 4, more_columns=32)

    def cores_used(each: Tile) -> float:
        return float(cdiv(rate * frames, each.rows) * cdiv(width, each.width) / card.cores)

    largest = tile(128, 128, step, stages=3, warps=8, registers=128)
    if unit.first is not unit.last or cores_used(largest) >= 1:
        return largest
    # With few rows, only small tiles spread the reading of the weights over the card.
    smaller = tile(64, 128, step, stages=4), tile(64, 64, long_step, stages=3)
    smallest = tile(64, 32, long_step, stages=4)
    return next((each for each in smaller if cores_used(each) >= 1 / 2), smallest)
