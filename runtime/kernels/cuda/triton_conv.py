"""The fused convolution over a ragged batch, and the exchange with each stream's ring.

A number is stored as two float16 planes, a high part and what rounding left over. Three tensor
core products (high by high, high by low, low by high) then give nearly float32 accuracy. Tiles
have one shape whatever the batch and no sum is split, so batching cannot change a bit.

Sizes come from a table on the device and not from the launch, so one CUDA graph runs any batch.
"""

import triton
import triton.language as tl

from .triton_math import sine_squared, tanh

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

LEAKY_RELU, SNAKE, TANH = tl.constexpr(1), tl.constexpr(2), tl.constexpr(3)
_TOTAL = tl.constexpr(MOST_STREAMS)


@triton.jit
def _field(table: tl.tensor, FIELD: tl.constexpr, stream: tl.tensor) -> tl.tensor:
    return tl.load(table + FIELD * WIDTH + stream)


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
    length = tl.minimum(_field(batch, FRAMES, stream) * rate, 2**31 - 1)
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
def _split(y: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    y = tl.minimum(tl.maximum(y, -65504.0), 65504.0)
    high = y.to(tl.float16)
    return high, (y - high.to(tl.float32)).to(tl.float16)


@triton.jit
def _store(to: tl.tensor, plane: tl.tensor, y: tl.tensor, mask: tl.tensor) -> None:
    high, low = _split(y)
    tl.store(to, high, mask)
    tl.store(to + plane, low, mask)


@triton.jit
def _addend(
    data: tl.tensor, table: tl.tensor, stride: tl.tensor, plane: tl.tensor, stream: tl.tensor,
    row: tl.tensor, column: tl.tensor, mask: tl.tensor,
) -> tl.tensor:  # fmt: skip
    at = data + ((row + _field(table, STEP_BASE, stream)) * stride)[:, None] + column[None, :]
    return tl.load(at, mask, 0.0).to(tl.float32) + tl.load(at + plane, mask, 0.0).to(tl.float32)


@triton.jit
def _activate(
    y: tl.tensor, column: tl.tensor, slope: tl.tensor, alpha: tl.tensor, gain: tl.tensor,
    ACTIVATION: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    if ACTIVATION == LEAKY_RELU:
        y = tl.where(y < 0, y * slope, y)
    elif ACTIVATION == SNAKE:
        y += sine_squared(y * tl.load(alpha + column)[None, :]) * tl.load(gain + column)[None, :]
    else:
        y = tanh(y)
    return y


@triton.jit
def _accumulate(
    y: tl.tensor, high: tl.tensor, low: tl.tensor, weights: tl.tensor, plane: tl.tensor
) -> tl.tensor:
    weights_high = tl.load(weights)
    y = tl.dot(low, weights_high, y)
    y = tl.dot(high, tl.load(weights + plane), y)
    return tl.dot(high, weights_high, y)


@triton.jit
def _locate(
    batch: tl.tensor, table: tl.tensor, first: tl.tensor, ROWS: tl.constexpr, ALIGNED: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The stream of each row of a tile, and the row's number in it.

    Where streams begin on whole tiles, a tile has one stream, and its addresses are far cheaper.
    """
    if ALIGNED:
        stream = tl.sum((_field(table, FIRST, tl.arange(0, _TOTAL)) <= first).to(tl.int32)) - 1
    else:
        index = tl.minimum(first + tl.arange(0, ROWS), _field(table, FIRST, _TOTAL) - 1)
        levels = _field(batch, SEARCH_LEVELS, 0).to(tl.int32)
        stream = tl.zeros([ROWS], tl.int32)
        for level in range(levels):
            later = stream + (1 << (levels - 1 - level))
            stream = tl.where(_field(table, FIRST, later) <= index, later, stream)
    skipped = _field(table, FIRST, stream) - _field(table, START, stream)
    return stream, first - skipped + tl.arange(0, ROWS)


@triton.jit(do_not_specialize=["taps", "first_tap", "dilation"])
def convolve(
    batch: tl.tensor, table: tl.tensor, plane: tl.tensor, source: tl.tensor,
    source_table: tl.tensor, source_stride: tl.tensor, taps: tl.tensor, first_tap: tl.tensor,
    dilation: tl.tensor, weights: tl.tensor, weight_plane: tl.tensor, weight_stride: tl.tensor,
    weight_scale: tl.tensor, bias: tl.tensor, bias_stride: tl.tensor,
    inner_slope: tl.tensor, inner_alpha: tl.tensor, inner_gain: tl.tensor, mixer: tl.tensor,
    mixer_scale: tl.tensor, mixer_bias: tl.tensor,
    first_addend: tl.tensor, first_table: tl.tensor, first_stride: tl.tensor,
    second_addend: tl.tensor, second_table: tl.tensor, second_stride: tl.tensor, scale: tl.tensor,
    slope: tl.tensor, alpha: tl.tensor, gain: tl.tensor, plain: tl.tensor, activated: tl.tensor,
    columns: tl.tensor,
    CHANNELS: tl.constexpr, GATED: tl.constexpr, INNER_ACTIVATION: tl.constexpr,
    ACTIVATION: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
    ALIGNED: tl.constexpr,
) -> None:  # fmt: skip
    """Weights are [plane, tap, channel, column], padded to whole tiles, gate pairs side by side.

    With a ``mixer``, the convolution is activated and goes through that square matrix at once.
    """
    CHUNKS: tl.constexpr = (CHANNELS + DEPTH - 1) // DEPTH
    panels = weight_stride // COLUMNS
    tiles = tl.cdiv(_field(table, FIRST, _TOTAL), ROWS) * panels
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        stream, row = _locate(batch, table, tile // panels * ROWS, ROWS, ALIGNED)
        real = row < _field(table, STOP, stream)
        base = _field(source_table, STEP_BASE, stream)
        length = tl.where(real, _field(source_table, LENGTH, stream), 0)

        wide = tile % panels * COLUMNS + tl.arange(0, COLUMNS)
        lane = tl.arange(0, DEPTH)
        steps = ((row + base) * source_stride)[:, None] + lane[None, :]
        entries = (lane * weight_stride)[:, None] + wide[None, :]
        y = tl.zeros([ROWS, COLUMNS], tl.float32)
        for chunk in range(taps * CHUNKS):
            tap, channel = first_tap + chunk // CHUNKS * dilation, chunk % CHUNKS * DEPTH
            inside = ((row + tap).to(tl.uint32) < length.to(tl.uint32))[:, None]
            if CHANNELS % DEPTH:
                inside &= (channel + lane < CHANNELS)[None, :]
            x = source + (tap * source_stride + channel) + steps
            w = weights + chunk * DEPTH * weight_stride + entries
            y = _accumulate(
                y, tl.load(x, inside, 0.0), tl.load(x + plane, inside, 0.0), w, weight_plane
            )

        if bias_stride is None:
            y = y * weight_scale + tl.load(bias + wide)[None, :]
        else:
            speaker = _field(batch, SPEAKER, stream).to(tl.int32) + tl.zeros([ROWS], tl.int32)
            y = y * weight_scale + tl.load(bias + (speaker * bias_stride)[:, None] + wide[None, :])
        if mixer is not None:
            inner = _activate(y, wide, inner_slope, inner_alpha, inner_gain, INNER_ACTIVATION)
            high, low = _split(inner)
            square = mixer + tl.arange(0, COLUMNS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)
            y = _accumulate(tl.zeros_like(y), high, low, square, COLUMNS * COLUMNS)
            y = y * mixer_scale + tl.load(mixer_bias + wide)[None, :]
        if GATED:
            signal, gate = tl.split(tl.reshape(y, [ROWS, COLUMNS // 2, 2]))
            out = tanh(signal) * tl.sigmoid(gate)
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
            out = _activate(out, column, slope, alpha, gain, ACTIVATION)
            _store(activated + at, plane, out, mask)


@triton.jit(do_not_specialize=["capacity"])
def exchange(
    batch: tl.tensor, table: tl.tensor, plane: tl.tensor, one: tl.tensor, other: tl.tensor,
    offset: tl.tensor, capacity: tl.tensor, columns: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Put a ring's rows before the new ones in scratch, and keep the newest in their place.

    The third axis of the grid counts the planes of ``one`` form of the value, then the ``other``.
    """
    stream, part = tl.program_id(0), tl.program_id(2)
    address = _field(batch, RING, stream)
    if address != 0:
        size = capacity * columns
        ring = tl.multiple_of(address.to(tl.pointer_type(tl.float16)), 16)
        ring += 2 * offset + part * size
        held = (one if part < 2 else other) + part % 2 * plane
        origin, start = _field(table, ORIGIN, stream), _field(table, START, stream)
        stop, base = _field(table, STOP, stream), _field(table, ROW_BASE, stream)
        for first in range(tl.program_id(1) * BLOCK, size, tl.num_programs(1) * BLOCK):
            place = first + tl.arange(0, BLOCK)
            slot, rows = place // columns, held + place % columns
            # The last row before `start`, and the last before `stop`, that live in this slot.
            old = start - 1 - (start - 1 - slot + capacity) % capacity
            new = stop - 1 - (stop - 1 - slot + capacity) % capacity
            restore, save = (place < size) & (old >= origin), (place < size) & (new >= start)
            kept, newest = (
                tl.load(ring + place, restore),
                tl.load(rows + (new + base) * columns, save),
            )
            tl.debug_barrier()
            tl.store(rows + (old + base) * columns, kept, restore)
            tl.store(ring + place, newest, save)
