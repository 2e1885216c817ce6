"""The fused convolution over a ragged batch, and the exchange with each stream's ring.

A number is stored as two float16 planes, a high part and what rounding left over. Three tensor
core products (high by high, high by low, low by high) then give nearly float32 accuracy. Tiles
have one shape whatever the batch and no sum is split, so batching cannot change a bit.

Sizes come from a table on the device and not from the launch, so one CUDA graph runs any batch.
"""

import triton
import triton.language as tl

MOST_STREAMS = 64
# The table is [node, field, stream]. One entry more than there are streams holds the total.
WIDTH = tl.constexpr(MOST_STREAMS + 16)
FIRST = tl.constexpr(0)  # where the stream's rows begin among all those computed now
ORIGIN, START, STOP = tl.constexpr(1), tl.constexpr(2), tl.constexpr(3)  # as in geometry.Rows
ROW_BASE = tl.constexpr(4)  # added to a row, gives its place in scratch
STEP_BASE = tl.constexpr(5)  # the same for a step
LENGTH = tl.constexpr(6)  # steps in the whole stream
FIELDS = 7
# The batch's own table is [field, stream].
SPEAKER, RING, SEARCH_LEVELS = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)
BATCH_FIELDS = 3

LEAKY_RELU, SNAKE, TANH = tl.constexpr(1), tl.constexpr(2), tl.constexpr(3)
_TOTAL = tl.constexpr(MOST_STREAMS)


@triton.jit
def _field(table: tl.tensor, FIELD: tl.constexpr, stream: tl.tensor) -> tl.tensor:
    return tl.load(table + FIELD * WIDTH + stream)


@triton.jit
def _store(to: tl.tensor, plane: tl.tensor, y: tl.tensor, mask: tl.tensor) -> None:
    y = tl.minimum(tl.maximum(y, -65504.0), 65504.0)
    high = y.to(tl.float16)
    tl.store(to, high, mask)
    tl.store(to + plane, (y - high.to(tl.float32)).to(tl.float16), mask)


@triton.jit
def _addend(
    data: tl.tensor, table: tl.tensor, stride: tl.tensor, plane: tl.tensor, stream: tl.tensor,
    row: tl.tensor, column: tl.tensor, mask: tl.tensor,
) -> tl.tensor:  # fmt: skip
    at = data + ((row + _field(table, STEP_BASE, stream)) * stride)[:, None] + column[None, :]
    return tl.load(at, mask, 0.0).to(tl.float32) + tl.load(at + plane, mask, 0.0).to(tl.float32)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _sine_squared(x: tl.tensor) -> tl.tensor:
    """As in cpu/vector.h. The library's sine carries a slow path that would fill the registers."""
    turns = tl.floor(x * 0.318309886 + 0.5)
    r = x - turns * 3.140625 - turns * 9.67502594e-4 - turns * 1.50995799e-7
    square = r * r
    series = square * (-1 / 39916800) + 1 / 362880
    series = (square * series - 1 / 5040) * square + 1 / 120
    sine = r + r * square * (square * series - 1 / 6)
    return tl.minimum(sine * sine, 1.0)


@triton.jit(do_not_specialize=["taps", "first_tap", "dilation"])
def convolve(
    batch: tl.tensor, table: tl.tensor, plane: tl.tensor, source: tl.tensor,
    source_table: tl.tensor, source_stride: tl.tensor, depth: tl.tensor, taps: tl.tensor,
    first_tap: tl.tensor, dilation: tl.tensor, weights: tl.tensor, weight_plane: tl.tensor,
    weight_stride: tl.tensor, weight_scale: tl.tensor, bias: tl.tensor, bias_stride: tl.tensor,
    first_addend: tl.tensor, first_table: tl.tensor, first_stride: tl.tensor,
    second_addend: tl.tensor, second_table: tl.tensor, second_stride: tl.tensor, scale: tl.tensor,
    slope: tl.tensor, alpha: tl.tensor, gain: tl.tensor, plain: tl.tensor, activated: tl.tensor,
    columns: tl.tensor,
    GATED: tl.constexpr, ACTIVATION: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    """Weights are [plane, tap, depth, column], padded to whole tiles, gate pairs side by side."""
    total = _field(table, FIRST, _TOTAL)
    levels = _field(batch, SEARCH_LEVELS, 0).to(tl.int32)
    panels, chunks = weight_stride // COLUMNS, tl.cdiv(depth, DEPTH)
    for tile in range(tl.program_id(0), tl.cdiv(total, ROWS) * panels, tl.num_programs(0)):
        index = tile // panels * ROWS + tl.arange(0, ROWS)
        real = index < total
        index = tl.minimum(index, total - 1)
        stream = tl.zeros([ROWS], tl.int32)
        for level in range(levels):
            later = stream + (1 << (levels - 1 - level))
            stream = tl.where(_field(table, FIRST, later) <= index, later, stream)
        row = index - _field(table, FIRST, stream) + _field(table, START, stream)
        base, length = _field(source_table, STEP_BASE, stream), _field(source_table, LENGTH, stream)

        wide = tile % panels * COLUMNS + tl.arange(0, COLUMNS)
        lane = tl.arange(0, DEPTH)
        y = tl.zeros([ROWS, COLUMNS], tl.float32)
        for chunk in range(taps * chunks):
            step = row + first_tap + chunk // chunks * dilation
            channel = chunk % chunks * DEPTH + lane
            inside = ((step >= 0) & (step < length))[:, None] & (channel < depth)[None, :]
            x = source + ((step + base) * source_stride)[:, None] + channel[None, :]
            w = weights + ((chunk * DEPTH + lane) * weight_stride)[:, None] + wide[None, :]
            x_high, w_high = tl.load(x, inside, 0.0), tl.load(w)
            y = tl.dot(tl.load(x + plane, inside, 0.0), w_high, y)
            y = tl.dot(x_high, tl.load(w + weight_plane), y)
            y = tl.dot(x_high, w_high, y)

        if bias_stride is None:
            y = y * weight_scale + tl.load(bias + wide)[None, :]
        else:
            speaker = _field(batch, SPEAKER, stream).to(tl.int32)
            y = y * weight_scale + tl.load(bias + (speaker * bias_stride)[:, None] + wide[None, :])
        if GATED:
            signal, gate = tl.split(tl.reshape(y, [ROWS, COLUMNS // 2, 2]))
            out = _tanh(signal) * tl.sigmoid(gate)
            column = tile % panels * (COLUMNS // 2) + tl.arange(0, COLUMNS // 2)
        else:
            out, column = y, wide
        mask = real[:, None] & (column < columns)[None, :]
        if first_addend is not None:
            out += _addend(
                first_addend, first_table, first_stride, plane, stream, row, column, mask
            )
        if second_addend is not None:
            out += _addend(
                second_addend, second_table, second_stride, plane, stream, row, column, mask
            )
        out *= scale
        at = ((row + _field(table, ROW_BASE, stream)) * columns)[:, None] + column[None, :]
        if plain is not None:
            _store(plain + at, plane, out, mask)
        if activated is not None:
            if ACTIVATION == LEAKY_RELU:
                out = tl.where(out < 0, out * slope, out)
            elif ACTIVATION == SNAKE:
                wave = _sine_squared(out * tl.load(alpha + column, column < columns, 0.0)[None, :])
                out += wave * tl.load(gain + column, column < columns, 0.0)[None, :]
            else:
                out = _tanh(out)
            _store(activated + at, plane, out, mask)


@triton.jit(do_not_specialize=["offset", "capacity", "columns"])
def exchange(
    batch: tl.tensor, table: tl.tensor, plane: tl.tensor, held: tl.tensor, offset: tl.tensor,
    capacity: tl.tensor, columns: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Put a ring's rows before the new ones in scratch, and keep the newest in their place."""
    stream = tl.program_id(0)
    address = _field(batch, RING, stream)
    if address != 0:
        ring = address.to(tl.pointer_type(tl.float16)) + 2 * offset
        origin, start = _field(table, ORIGIN, stream), _field(table, START, stream)
        stop, base = _field(table, STOP, stream), _field(table, ROW_BASE, stream)
        size = capacity * columns
        for first in range(tl.program_id(1) * BLOCK, size, tl.num_programs(1) * BLOCK):
            place = first + tl.arange(0, BLOCK)
            slot, column = place // columns, place % columns
            # The last row before `start`, and the last before `stop`, that live in this slot.
            old = start - 1 - (start - 1 - slot + capacity) % capacity
            new = stop - 1 - (stop - 1 - slot + capacity) % capacity
            restore, save = (place < size) & (old >= origin), (place < size) & (new >= start)
            for part in tl.static_range(2):
                kept, rows = ring + part * size + place, held + part * plane + column
                tl.store(rows + (old + base) * columns, tl.load(kept, restore), restore)
                tl.debug_barrier()
                tl.store(kept, tl.load(rows + (new + base) * columns, save), save)
