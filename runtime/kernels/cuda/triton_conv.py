"""The fused convolution over a ragged batch.

With two planes, three tensor core products (high by high, high by low, low by high) give nearly
float32 accuracy. With one plane there is one product. Sums are in float32 either way. No sum is
split among programs, so batching cannot change a bit.
"""

from typing import Any, NamedTuple

import triton
import triton.language as tl

from . import triton_scratch as scratch
from .triton_chain import await_previous, release_next
from .triton_fitting import Fitted
from .triton_math import quick_sine, sine_squared, tanh
from .triton_scratch import Held, field

LEAKY_RELU, SNAKE, TANH, ELU, GELU, TANH_GELU, CLAMP = map(tl.constexpr, range(1, 8))
WAVENET_GATE, SWIGLU = map(tl.constexpr, range(1, 3))


class Matrix(NamedTuple):
    """Padded to whole tiles, with the pairs of a gate side by side. ``Matrix()`` is none."""

    weights: Any = None  # [plane, tap, channel, column]
    plane: int | None = None  # how far on the low plane is, if there is one
    tap_stride: int = 0
    stride: int = 0
    scale: float = 1.0
    bias: Any = None  # [speaker, column]
    bias_stride: int | None = None  # if speakers differ


class Activation(NamedTuple):
    code: tl.constexpr
    slope: float | None
    alpha: Any
    gain: Any


@triton.jit
def _activate(y: tl.tensor, column: tl.tensor, by: Activation, PRECISE: tl.constexpr) -> tl.tensor:
    if by.code == LEAKY_RELU:
        y = tl.where(y < 0, y * by.slope, y)
    elif by.code == SNAKE:
        angle, gain = y * tl.load(by.alpha + column)[None, :], tl.load(by.gain + column)[None, :]
        if PRECISE:
            y += sine_squared(angle) * gain
        else:
            sine = quick_sine(angle)
            y = tl.fma(sine * gain, sine, y)
    elif by.code == TANH:
        y = tanh(y)
    elif by.code == ELU:
        y = tl.where(y < 0, tl.exp(y) - 1, y)
    elif by.code == GELU:
        y *= 0.5 + 0.5 * tl.erf(y * 0.707106781)
    elif by.code == TANH_GELU:
        y *= tl.sigmoid(y * (1.59576912 + 0.0713548163 * y * y))
    else:
        y = tl.clamp(y, -1.0, 1.0)
    return y


@triton.jit
def _accumulate(y: tl.tensor, x: tl.tuple, matrix: Matrix, at: tl.tensor) -> tl.tensor:
    """``x`` has one plane or two."""
    high = tl.load(matrix.weights + at)
    if len(x) == 2:
        y = tl.dot(x[1], high, y)
    if matrix.plane is not None:
        y = tl.dot(x[0], tl.load(matrix.weights + at + matrix.plane), y)
    return tl.dot(x[0], high, y)


@triton.jit
def _biased(
    y: tl.tensor, matrix: Matrix, column: tl.tensor, batch: tl.tensor, stream: tl.tensor
) -> tl.tensor:
    if matrix.bias_stride is None:
        bias = tl.load(matrix.bias + column)[None, :]
    else:
        speaker = field(batch, scratch.SPEAKER, stream).to(tl.int32)
        speaker += tl.zeros([y.shape[0]], tl.int32)
        bias = tl.load(matrix.bias + (speaker * matrix.bias_stride)[:, None] + column[None, :])
    return tl.fma(y, matrix.scale, bias)


@triton.jit
def _mix(
    parts: tl.tuple, mixer: Matrix, column: tl.tensor, batch: tl.tensor, stream: tl.tensor
) -> tl.tensor:
    """Some columns of the product of a tile's parts with a square matrix."""
    y = tl.zeros([parts[0][0].shape[0], column.shape[0]], tl.float32)
    for part in tl.static_range(len(parts)):
        channel = part * parts[0][0].shape[1] + tl.arange(0, parts[part][0].shape[1])
        y = _accumulate(y, parts[part], mixer, (channel * mixer.stride)[:, None] + column[None, :])
    return _biased(y, mixer, column, batch, stream)


@triton.jit
def _end(
    y: tl.tensor, first: tl.tensor, table: tl.tensor, stream: tl.tensor, row: tl.tensor,
    real: tl.tensor, addend: Held, second_addend: Held, scale: tl.tensor, activation: Activation,
    plain: Held, activated: Held, columns: tl.tensor, GATE: tl.constexpr,
) -> None:  # fmt: skip
    """Take sums, whose columns begin at ``first``, to the forms of the value that are read."""
    if GATE != 0:
        signal, gate = tl.split(tl.reshape(y, [y.shape[0], y.shape[1] // 2, 2]))
        if GATE == WAVENET_GATE:
            y = tanh(signal) * tl.sigmoid(gate)
        else:
            y = signal * tl.sigmoid(signal) * gate
        first = tl.multiple_of(first // 2, 8)
    column = first + tl.arange(0, y.shape[1])
    mask = real[:, None] & (column < columns)[None, :]
    if addend.data is not None:
        y += scratch.read(addend, scratch.steps_of(addend, stream, row) + column[None, :], mask)
    if second_addend.data is not None:
        steps = scratch.steps_of(second_addend, stream, row)
        y += scratch.read(second_addend, steps + column[None, :], mask)
    if scale is not None:
        y *= scale
    at = ((row + field(table, scratch.ROW_BASE, stream)) * columns)[:, None] + column[None, :]
    if plain.data is not None:
        scratch.write(plain, at, y, mask)
    if activated.data is not None:
        y = _activate(y, column, activation, activated.plane is not None)
        scratch.write(activated, at, y, mask)


@Fitted
@triton.jit(do_not_specialize=["taps", "first_tap", "dilation", "panels"])
def convolve(
    batch: tl.tensor, table: tl.tensor, source: Held, taps: tl.tensor, first_tap: tl.tensor,
    dilation: tl.tensor, matrix: Matrix, inner: Activation, mixer: Matrix, addend: Held,
    second_addend: Held, scale: tl.tensor, activation: Activation, plain: Held, activated: Held,
    columns: tl.tensor, panels: tl.tensor,
    GATE: tl.constexpr, CHANNELS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
    MORE: tl.constexpr, DEPTH: tl.constexpr, ALIGNED: tl.constexpr, SHORT_SUMS: tl.constexpr,
    CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """A tile's sides must be powers of two, so it may have a second part of ``MORE`` columns.

    With a ``mixer``, the convolution goes through ``inner`` and that square matrix at once.

    A tensor core rounds its running sum towards zero, so a long sum drifts. With ``SHORT_SUMS``
    it sums each ``DEPTH`` channels afresh, and ordinary additions gather those.
    """
    PRECISE: tl.constexpr = source.plane is not None
    CHUNKS: tl.constexpr = (CHANNELS + DEPTH - 1) // DEPTH
    # The mixer's columns go in pieces of one width. Given two, ptxas 12.8 makes Hopper's second
    # product read shared memory by a register that nothing has written.
    PIECE: tl.constexpr = MORE if MORE > 0 else COLUMNS
    tiles = tl.cdiv(scratch.computed_rows(table), ROWS) * panels
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        stream, row = scratch.locate(batch, table, tile // panels * ROWS, ROWS, ALIGNED)
        real = row < field(table, scratch.STOP, stream)
        length = tl.where(real, field(source.table, scratch.LENGTH, stream), 0)
        first, lane = tile % panels * (COLUMNS + MORE), tl.arange(0, DEPTH)
        steps = scratch.steps_of(source, stream, row) + lane[None, :]
        column, y = first + tl.arange(0, COLUMNS), tl.zeros([ROWS, COLUMNS], tl.float32)
        if MORE > 0:
            later, z = first + COLUMNS + tl.arange(0, MORE), tl.zeros([ROWS, MORE], tl.float32)
        await_previous(CHAIN)
        release_next(CHAIN)

        for chunk in range(taps * CHUNKS):
            tap, channel = first_tap + chunk // CHUNKS * dilation, chunk % CHUNKS * DEPTH
            inside = ((row + tap).to(tl.uint32) < length.to(tl.uint32))[:, None]
            if CHANNELS % DEPTH:
                inside &= (channel + lane < CHANNELS)[None, :]
            at = source.data + (tap * source.channels + channel) + steps
            x: tl.tuple = (tl.load(at, inside, 0.0),)
            if PRECISE:
                x += (tl.load(at + source.plane, inside, 0.0),)
            entries = chunk // CHUNKS * matrix.tap_stride + (channel + lane) * matrix.stride
            if SHORT_SUMS:
                y += _accumulate(tl.zeros_like(y), x, matrix, entries[:, None] + column[None, :])
            else:
                y = _accumulate(y, x, matrix, entries[:, None] + column[None, :])
            if MORE > 0:
                z = _accumulate(z, x, matrix, entries[:, None] + later[None, :])

        y = _biased(y, matrix, column, batch, stream)
        if MORE > 0:
            z = _biased(z, matrix, later, batch, stream)
        if mixer.weights is None:
            _end(
                y, first, table, stream, row, real, addend, second_addend, scale, activation,
                plain, activated, columns, GATE,
            )  # fmt: skip
            if MORE > 0:
                _end(
                    z, first + COLUMNS, table, stream, row, real, addend, second_addend, scale,
                    activation, plain, activated, columns, GATE,
                )  # fmt: skip
        else:
            parts: tl.tuple = (scratch.split(_activate(y, column, inner, PRECISE), PRECISE),)
            if MORE > 0:
                parts += (scratch.split(_activate(z, later, inner, PRECISE), PRECISE),)
            for piece in tl.static_range(0, COLUMNS + MORE, PIECE):
                _end(
                    _mix(parts, mixer, piece + tl.arange(0, PIECE), batch, stream), piece, table,
                    stream, row, real, addend, second_addend, scale, activation, plain, activated,
                    columns, GATE,
                )  # fmt: skip
    # Were there no tiles, the next kernel would otherwise not wait for the one before this.
    await_previous(CHAIN)
