"""Where a ragged batch lies in the decoders' scratch memory, and the exchange with each ring.

Sizes come from a table on the device and not from the launch, so one CUDA graph runs any batch.
A number is stored as a float16. For nearly float32 accuracy, a second plane holds what that
rounding left over.
"""

from typing import Any, NamedTuple

import triton
import triton.language as tl

from .triton_chain import await_previous, release_next
from .triton_math import FLOAT16_MAX, to_float16

MOST_STREAMS = 64
# The table is [node, field, stream]. One entry more than there are streams holds the total.
WIDTH = tl.constexpr(MOST_STREAMS + 16)
FIRST = tl.constexpr(0)  # where the stream's rows begin among all those computed now
ORIGIN, START, STOP = tl.constexpr(1), tl.constexpr(2), tl.constexpr(3)  # as in geometry.Rows
ROW_BASE = tl.constexpr(4)  # added to a row, gives its place in scratch
STEP_BASE = tl.constexpr(5)  # the same for a step
LENGTH = tl.constexpr(6)  # steps in the whole stream
FIELDS = tl.constexpr(7)
# The batch's own table is [field, stream].
SPEAKER, RING, SEARCH_LEVELS = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)
FRAMES = tl.constexpr(3)  # in the whole stream
BATCH_FIELDS = 4

_TOTAL = tl.constexpr(MOST_STREAMS)


class Held(NamedTuple):
    """A value in scratch, or a run of its channels.

    ``Held()`` is none, since Triton cannot compare a tuple like this with ``None``.
    """

    data: Any = None
    plane: int | None = None  # how far on the low plane is, if there is one
    table: Any = None  # its node's
    channels: int = 0  # of the whole value


@triton.jit
def field(table: tl.tensor, FIELD: tl.constexpr, stream: tl.tensor) -> tl.tensor:
    return tl.load(table + FIELD * WIDTH + stream)


@triton.jit
def computed_rows(table: tl.tensor) -> tl.tensor:
    return field(table, FIRST, _TOTAL)


@triton.jit
def held_rows(table: tl.tensor) -> tl.tensor:
    return field(table, ROW_BASE, _TOTAL - 1) + field(table, STOP, _TOTAL - 1)


@triton.jit
def lay_out(batch: tl.tensor, rows: tl.tensor, nodes: tl.tensor, tables: tl.tensor) -> None:
    """Fill in one node's table, with the streams end to end.

    ``rows`` is [origin, start or stop, stream, node], and zero for streams that the batch lacks.
    ``nodes`` has each node's phases, shift and rate, and the multiple that it counts rows up to.
    """
    node, stream = tl.program_id(0), tl.arange(0, _TOTAL)
    rows, plane = rows + stream * tl.num_programs(0) + node, _TOTAL * tl.num_programs(0)
    origin, start, stop = tl.load(rows), tl.load(rows + plane), tl.load(rows + 2 * plane)
    nodes += 4 * node
    phases, shift = tl.load(nodes), tl.load(nodes + 1)
    rate, alignment = tl.load(nodes + 2), tl.load(nodes + 3)
    computed = (stop - start + alignment - 1) & -alignment
    row_base = tl.cumsum(stop - origin, 0) - stop
    length = tl.minimum(field(batch, FRAMES, stream) * rate, 2**31 - 1)
    table = tables + node * (FIELDS * WIDTH)
    tl.store(table + FIRST * WIDTH + _TOTAL, tl.sum(computed))
    table += stream
    tl.store(table + FIRST * WIDTH, tl.cumsum(computed, 0) - computed)
    tl.store(table + ORIGIN * WIDTH, origin)
    tl.store(table + START * WIDTH, start)
    tl.store(table + STOP * WIDTH, stop)
    tl.store(table + ROW_BASE * WIDTH, row_base)
    tl.store(table + STEP_BASE * WIDTH, row_base * phases + shift)
    tl.store(table + LENGTH * WIDTH, length.to(tl.int32))


@triton.jit
def locate(
    batch: tl.tensor, table: tl.tensor, first: tl.tensor, ROWS: tl.constexpr, ALIGNED: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The stream of each row of a tile, and the row's number in it.

    Where streams begin on whole tiles, a tile has one stream, and its addresses are far cheaper.
    """
    if ALIGNED:
        stream = tl.sum((field(table, FIRST, tl.arange(0, _TOTAL)) <= first).to(tl.int32)) - 1
    else:
        index = tl.minimum(first + tl.arange(0, ROWS), computed_rows(table) - 1)
        levels = field(batch, SEARCH_LEVELS, 0).to(tl.int32)
        stream = tl.zeros([ROWS], tl.int32)
        for level in range(levels):
            later = stream + (1 << (levels - 1 - level))
            stream = tl.where(field(table, FIRST, later) <= index, later, stream)
    skipped = field(table, FIRST, stream) - field(table, START, stream)
    return stream, first - skipped + tl.arange(0, ROWS)


@triton.jit
def steps_of(held: Held, stream: tl.tensor, step: tl.tensor) -> tl.tensor:
    """Where each step begins, as a column."""
    return ((step + field(held.table, STEP_BASE, stream)) * held.channels)[:, None]


@triton.jit
def split(y: tl.tensor, PRECISE: tl.constexpr) -> tl.tuple:
    """The planes of float32 numbers. One that is too large becomes the largest, and no infinity."""
    if PRECISE:
        y = tl.minimum(tl.maximum(y, -FLOAT16_MAX), FLOAT16_MAX)
        high = y.to(tl.float16)
        planes: tl.tuple = high, (y - high.to(tl.float32)).to(tl.float16)
    else:
        planes = (to_float16(y),)
    return planes


@triton.jit
def read(held: Held, at: tl.tensor, mask: tl.tensor) -> tl.tensor:
    y = tl.load(held.data + at, mask, 0.0).to(tl.float32)
    if held.plane is not None:
        y += tl.load(held.data + at + held.plane, mask, 0.0).to(tl.float32)
    return y


@triton.jit
def write(held: Held, at: tl.tensor, y: tl.tensor, mask: tl.tensor) -> None:
    planes = split(y, held.plane is not None)
    tl.store(held.data + at, planes[0], mask)
    if held.plane is not None:
        tl.store(held.data + at + held.plane, planes[1], mask)


@triton.jit
def ring_of(batch: tl.tensor, stream: tl.tensor, TYPE: tl.constexpr) -> tl.tensor:
    return tl.multiple_of(field(batch, RING, stream).to(tl.pointer_type(TYPE)), 16)


@triton.jit(do_not_specialize=["capacity"])
def exchange(
    batch: tl.tensor, one: Held, other: Held, offset: tl.tensor, capacity: tl.tensor,
    columns: tl.tensor,
    BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Put a ring's rows before the new ones in scratch, and keep the newest in their place.

    The third axis of the grid counts the planes of ``one`` form of the value, then the ``other``.
    """
    PLANES: tl.constexpr = 1 if one.plane is None else 2
    stream, part, table = tl.program_id(0), tl.program_id(2), one.table
    if field(batch, RING, stream) != 0:
        size, place = capacity * columns, tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
        ring = ring_of(batch, stream, tl.float16) + (PLANES * offset + part * size) + place
        slot, rows = place // columns, (one.data if part < PLANES else other.data) + place % columns
        if PLANES == 2:
            rows += part % 2 * one.plane
        origin, start = field(table, ORIGIN, stream), field(table, START, stream)
        stop, base = field(table, STOP, stream), field(table, ROW_BASE, stream)
        # The last row before `start`, and the last before `stop`, that live in this slot.
        old = start - 1 - (start - 1 - slot + capacity) % capacity
        new = stop - 1 - (stop - 1 - slot + capacity) % capacity
        restore, save = (place < size) & (old >= origin), (place < size) & (new >= start)
        kept = tl.load(ring, restore)
        await_previous(CHAIN)
        release_next(CHAIN)
        newest = tl.load(rows + (new + base) * columns, save)
        tl.debug_barrier()
        tl.store(rows + (old + base) * columns, kept, restore)
        tl.store(ring, newest, save)
    await_previous(CHAIN)
