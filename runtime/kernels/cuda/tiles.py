"""Groups a decoder's ops into launches, and chooses their tiles."""

import copy
from typing import NamedTuple

from ...networks.ops import Op, Value, View
from ...networks.program import Program
from .card import Card

_WIDEST_MIXED, _WIDEST_HALF_MIXED = 128, 192
_ALIGNED_RATE = 32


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
    """For a batch of so many frames. One product is summed in the same order by every tile."""
    _, depth, width = unit.first.weight.shape
    rows, aligned = rate * frames, rate >= 128
    step = 64 if depth % 64 == 0 else 32
    if width <= 16 and not unit.first.gated:
        return Tile(128, 16, 32, 4, aligned=aligned)
    if width <= 64:
        return Tile(64, 64 if width > 32 else 32, step, 4, aligned=aligned)
    if width <= 96:
        return Tile(128, 64, 32, 4, 32, aligned=aligned)
    if unit.first is not unit.last and width > 128:
        return Tile(128, 128, step, 3, 64, 8, aligned=aligned)
    if unit.first is not unit.last or rows * width >= 128 * 128 * card.cores // 2:
        # With no more threads than rows, an unaligned tile's masks would cross shared memory.
        return (
            Tile(128, 128, step, 3, aligned=True) if aligned else Tile(128, 128, step, 3, 0, 8, 128)
        )
    return Tile(64, 64, 128 if depth % 128 == 0 else step, 4, aligned=aligned)
