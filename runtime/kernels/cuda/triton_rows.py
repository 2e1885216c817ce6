"""The decoders' ops that take one row at a time and multiply by no matrix."""

import triton
import triton.language as tl

from . import triton_scratch as scratch
from .triton_chain import await_previous, release_next
from .triton_scratch import Held, field


@triton.jit
def embed(
    frames: tl.tensor, tables: tl.tensor, entries: tl.tensor, out: Held,
    CODEBOOKS: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """The frames lie end to end. Without ``tables`` they are the numbers themselves."""
    column = tl.arange(0, BLOCK)
    real = column < out.channels
    for frame in range(tl.program_id(0), scratch.held_rows(out.table), tl.num_programs(0)):
        if tables is None:
            y = tl.load(frames + frame * out.channels + column, real)
        else:
            y = tl.zeros([BLOCK], tl.float32)
            for codebook in tl.static_range(CODEBOOKS):
                entry = codebook * entries + tl.load(frames + frame * CODEBOOKS + codebook)
                y += tl.load(tables + entry * out.channels + column, real)
        scratch.write(out, frame * out.channels + column, y, real)


@triton.jit
def normalize(
    batch: tl.tensor, source: Held, out: Held, epsilon: tl.tensor,
    CENTRES: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    column = tl.arange(0, BLOCK)[None, :]
    real = column < out.channels
    for index in range(tl.program_id(0), scratch.computed_rows(out.table), tl.num_programs(0)):
        stream, row = scratch.locate(batch, out.table, index, 1, True)
        at, to = scratch.steps_of(source, stream, row), scratch.steps_of(out, stream, row)
        await_previous(CHAIN)
        release_next(CHAIN)
        x = scratch.read(source, at + column, real)
        if CENTRES:
            x = tl.where(real, x - tl.sum(x) / out.channels, 0.0)
        y = x * tl.rsqrt(tl.sum(x * x) / out.channels + epsilon)
        scratch.write(out, to + column, y, real)
    await_previous(CHAIN)


@triton.jit
def convolve_depthwise(
    batch: tl.tensor, source: Held, out: Held, weights: tl.tensor, bias: tl.tensor,
    speakers: tl.tensor, first_tap: tl.tensor, dilation: tl.tensor, columns: tl.tensor,
    TAPS: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Weights are [tap, column]. The grid's second axis counts blocks of columns."""
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    real = column < columns
    for index in range(tl.program_id(0), scratch.computed_rows(out.table), tl.num_programs(0)):
        stream, row = scratch.locate(batch, out.table, index, 1, True)
        length = field(source.table, scratch.LENGTH, stream)
        y = tl.load(
            bias + field(batch, scratch.SPEAKER, stream) % speakers * columns + column, real
        )
        await_previous(CHAIN)
        release_next(CHAIN)
        for tap in tl.static_range(TAPS):
            step = row + first_tap + tap * dilation
            at = scratch.steps_of(source, stream, step) + column % out.channels
            x = scratch.read(source, at, real & ((step >= 0) & (step < length))[:, None])
            y = tl.fma(x, tl.load(weights + tap * columns + column, real), y)
        to = (row + field(out.table, scratch.ROW_BASE, stream))[:, None] * columns
        scratch.write(out, to + column, y, real)
    await_previous(CHAIN)
