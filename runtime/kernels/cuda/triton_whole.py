"""The whole-segment layers over a batch of unequal lengths.

Arrays are [segment, row, channel], with room for the longest. Each kernel reads its segment's
length from the device, so one CUDA graph runs any batch that fits, and what lies past the end is
never read. Tiles and the order of sums depend on a segment's own length alone, so batching cannot
change a bit.
"""

import triton
import triton.language as tl

from . import triton_softmax as softmax
from .triton_fitting import Fitted
from .triton_math import sine_squared, tanh

# In the order of ``Activation``.
_LEAKY_RELU, _SNAKE, _GELU = tl.constexpr(1), tl.constexpr(2), tl.constexpr(3)
# A segment's rows are summed in so many shares.
SHARES = tl.constexpr(64)
_LENGTH = ["rate", "extra"]


@triton.jit(do_not_specialize=[*_LENGTH, "affine_stride", "activation", "planes", "capacity"])
def activate(
    x: tl.tensor, x_segment: tl.tensor, x_row: tl.tensor, frames: tl.tensor, rate: tl.tensor,
    extra: tl.tensor, depth: tl.tensor, affine: tl.tensor, affine_stride: tl.tensor,
    activation: tl.tensor, slope: tl.tensor, alpha: tl.tensor, y: tl.tensor, capacity: tl.tensor,
    padded: tl.tensor, planes: tl.tensor, ROWS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    """Write a convolution's operand in float16. Three planes hold its low, high and high parts."""
    segment = tl.program_id(2)
    length = tl.load(frames + segment) * rate + extra
    if tl.program_id(0) * ROWS >= length:
        return
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    channel = tl.program_id(1) * DEPTH + tl.arange(0, DEPTH)[None, :]
    real = channel < depth
    v = tl.load(x + segment * x_segment + row * x_row + channel, (row < length) & real, 0.0)
    if affine_stride > 0:
        own = affine + segment * affine_stride + channel
        v = v * tl.load(own, real, 0.0) + tl.load(own + depth, real, 0.0)
    if activation == _LEAKY_RELU:
        v = tl.maximum(v, v * slope)
    elif activation == _SNAKE:
        frequency = tl.load(alpha + channel, real, 1.0)
        v += sine_squared(v * frequency) * (1 / frequency)
    elif activation == _GELU:
        v *= tl.sigmoid(v * (1.59576912 + 0.0713548163 * v * v))
    v = tl.minimum(tl.maximum(v, -65504.0), 65504.0)
    high = v.to(tl.float16)
    to = y + (segment * capacity + row) * planes * padded + channel
    if planes > 1:
        tl.store(to, (v - high.to(tl.float32)).to(tl.float16), row < length)
        tl.store(to + padded, high, row < length)
    tl.store(to + (planes - 1) * padded, high, row < length)


@Fitted
@triton.jit(
    do_not_specialize=[*_LENGTH, "capacity", "growth", "taps", "first_tap", "dilation", "addends"]
)
def convolve(
    x: tl.tensor, capacity: tl.tensor, depth: tl.tensor, frames: tl.tensor, rate: tl.tensor,
    extra: tl.tensor, growth: tl.tensor, taps: tl.tensor, first_tap: tl.tensor,
    dilation: tl.tensor, weights: tl.tensor, padded: tl.tensor, weight_scale: tl.tensor,
    bias: tl.tensor, addends: tl.tensor, first: tl.tensor, first_segment: tl.tensor,
    second: tl.tensor, second_segment: tl.tensor, scale: tl.tensor, y: tl.tensor,
    y_segment: tl.tensor, columns: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    """``x`` is what ``activate`` wrote, and ``weights`` are [tap, depth, padded columns]."""
    segment = tl.program_id(2)
    length = tl.load(frames + segment) * rate + extra
    if tl.program_id(0) * ROWS >= length + growth:
        return
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    inner = tl.arange(0, DEPTH)
    x += segment * capacity * depth + inner[None, :]
    weights += inner[:, None] * padded + column
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    chunks = depth // DEPTH
    for n in range(taps * chunks):
        step = row + first_tap + n // chunks * dilation
        inside = (step >= 0) & (step < length)
        steps = tl.load(x + step * depth + n % chunks * DEPTH, inside, 0.0)
        total = tl.dot(steps, tl.load(weights + n * DEPTH * padded), total)
    total = total * weight_scale + tl.load(bias + column)
    at, wanted = row * columns + column, (row < length + growth) & (column < columns)
    if addends > 0:
        total += tl.load(first + segment * first_segment + at, wanted, 0.0)
    if addends > 1:
        total += tl.load(second + segment * second_segment + at, wanted, 0.0)
    tl.store(y + segment * y_segment + at, total * scale, wanted)


@triton.jit(do_not_specialize=_LENGTH)
def sum_shares(
    x: tl.tensor, x_segment: tl.tensor, x_row: tl.tensor, frames: tl.tensor, rate: tl.tensor,
    extra: tl.tensor, channels: tl.tensor, sums: tl.tensor,
    ROWS: tl.constexpr, CHANNELS: tl.constexpr,
) -> None:  # fmt: skip
    """Each share's sums of values and of squares, in doubles: the variance is their difference."""
    share, segment = tl.program_id(0), tl.program_id(2)
    length = tl.load(frames + segment) * rate + extra
    channel = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)
    real = channel < channels
    values = tl.zeros((ROWS, CHANNELS), tl.float64)
    squares = tl.zeros((ROWS, CHANNELS), tl.float64)
    x += segment * x_segment + channel[None, :]
    for first in range(share * ROWS, length, SHARES * ROWS):
        row = first + tl.arange(0, ROWS)[:, None]
        v = tl.load(x + row * x_row, (row < length) & real[None, :], 0.0).to(tl.float64)
        values += v
        squares += v * v
    sums += (segment * SHARES + share) * 2 * channels + channel
    tl.store(sums, tl.sum(values, 0), real)
    tl.store(sums + channels, tl.sum(squares, 0), real)


@triton.jit(
    do_not_specialize=[*_LENGTH, "wanted_segment"], do_not_specialize_on_alignment=["wanted"]
)
def fit(
    sums: tl.tensor, frames: tl.tensor, rate: tl.tensor, extra: tl.tensor, channels: tl.tensor,
    wanted: tl.tensor, wanted_segment: tl.tensor, affine: tl.tensor, CHANNELS: tl.constexpr,
) -> None:  # fmt: skip
    segment = tl.program_id(1)
    length = (tl.load(frames + segment) * rate + extra).to(tl.float64)
    channel = tl.program_id(0) * CHANNELS + tl.arange(0, CHANNELS)
    real = channel < channels
    sums += (segment * SHARES + tl.arange(0, SHARES)[:, None]) * 2 * channels + channel[None, :]
    mean = tl.sum(tl.load(sums, real[None, :], 0.0), 0) / length
    square = tl.sum(tl.load(sums + channels, real[None, :], 0.0), 0) / length
    variance = tl.maximum((square - mean * mean).to(tl.float32), 0.0)
    wanted += segment * wanted_segment + channel
    gain = tl.load(wanted, real, 0.0) / tl.sqrt_rn(variance + 1e-5)
    affine += segment * 2 * channels + channel
    tl.store(affine, gain, real)
    tl.store(affine + channels, tl.load(wanted + channels, real) - mean.to(tl.float32) * gain, real)


@triton.jit(do_not_specialize=[*_LENGTH, "affine_segment", "capacity"])
def normalize(
    x: tl.tensor, x_segment: tl.tensor, x_row: tl.tensor, frames: tl.tensor, rate: tl.tensor,
    extra: tl.tensor, channels: tl.tensor, affine: tl.tensor, affine_segment: tl.tensor,
    epsilon: tl.tensor, y: tl.tensor, capacity: tl.tensor, CHANNELS: tl.constexpr,
) -> None:  # fmt: skip
    row, segment = tl.program_id(0), tl.program_id(1)
    if row >= tl.load(frames + segment) * rate + extra:
        return
    channel = tl.arange(0, CHANNELS)
    real = channel < channels
    v = tl.load(x + segment * x_segment + row * x_row + channel, real, 0.0)
    v = tl.where(real, v - tl.sum(v) / channels, 0.0)
    v /= tl.sqrt_rn(tl.sum(v * v) / channels + epsilon)
    affine += segment * affine_segment + channel
    v = v * tl.load(affine, real, 0.0) + tl.load(affine + channels, real, 0.0)
    tl.store(y + (segment * capacity + row) * channels + channel, v, real)


@triton.jit(do_not_specialize=[*_LENGTH, "capacity"])
def attend(
    x: tl.tensor, capacity: tl.tensor, frames: tl.tensor, rate: tl.tensor, extra: tl.tensor,
    width: tl.tensor, y: tl.tensor, HEAD: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    segment = tl.program_id(2)
    length = tl.load(frames + segment) * rate + extra
    if tl.program_id(0) * QUERIES >= length:
        return
    row = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)[:, None]
    channel = tl.program_id(1) * HEAD + tl.arange(0, HEAD)[None, :]
    x += segment * capacity * 3 * width + channel
    queries = tl.load(x + row * 3 * width, row < length, 0.0)
    peak, mass, mixed = softmax.start(QUERIES, HEAD)
    for first in range(0, length, KEYS):
        key = first + tl.arange(0, KEYS)
        at, inside = x + key[:, None] * 3 * width, key < length
        keys = tl.load(at + width, inside[:, None], 0.0)
        values = tl.load(at + 2 * width, inside[:, None], 0.0)
        peak, mass, mixed = softmax.take_in(
            queries, keys, values, inside[None, :], softmax.LOG2_E, peak, mass, mixed, "tf32x3"
        )
    to = y + (segment * capacity + row) * width + channel
    tl.store(to, mixed / mass[:, None], row < length)


@triton.jit(do_not_specialize=[*_LENGTH, "capacity"])
def recur(
    gates: tl.tensor, capacity: tl.tensor, frames: tl.tensor, rate: tl.tensor, extra: tl.tensor,
    weights: tl.tensor, y: tl.tensor, WIDTH: tl.constexpr, INPUTS: tl.constexpr,
) -> None:  # fmt: skip
    """One direction of one segment. ``weights`` are [direction, input, output, gate]."""
    direction, segment = tl.program_id(0), tl.program_id(1)
    length = tl.load(frames + segment) * rate + extra
    output, both = tl.arange(0, WIDTH), tl.arange(0, 4 * WIDTH)
    weights += (direction * WIDTH + tl.arange(0, INPUTS)[:, None]) * 4 * WIDTH + both[None, :]
    onward = 2 - 4 * direction
    slot = (segment * capacity + direction * (length - 1)) * 2 + direction
    cell = tl.zeros((WIDTH,), tl.float32)
    for step in range(length):
        given = tl.load(gates + slot * 4 * WIDTH + both % 4 * WIDTH + both // 4)
        before = y + (slot - onward) * WIDTH + tl.arange(0, INPUTS)[:, None]
        products = tl.zeros((INPUTS, 4 * WIDTH), tl.float32)
        for first in range(0, WIDTH, INPUTS):
            state = tl.load(before + first, step > 0, 0.0)
            products += state * tl.load(weights + first * 4 * WIDTH)
        even, odd = tl.split(tl.reshape(given + tl.sum(products, 0), (WIDTH, 2, 2)))
        enter, fresh = tl.split(even)
        keep, show = tl.split(odd)
        cell = tl.sigmoid(keep) * cell + tl.sigmoid(enter) * tanh(fresh)
        tl.store(y + slot * WIDTH + output, tl.sigmoid(show) * tanh(cell))
        tl.debug_barrier()  # every thread reads that row in the next step
        slot += onward
