"""The decoders' windowed attention, whose keys and values stay in each stream's ring."""

import math

import triton
import triton.language as tl

from . import triton_scratch as scratch
from . import triton_softmax as softmax
from .triton_chain import await_previous, release_next
from .triton_fitting import Fitted
from .triton_math import quick_sine
from .triton_scratch import Held, field

QUERIES, _KEYS = tl.constexpr(16), tl.constexpr(32)
_RADIANS = tl.constexpr(math.pi / 2**31)


@triton.jit
def _rotated(x: tl.tensor, cosine: tl.tensor, sine: tl.tensor) -> tl.tensor:
    even, odd = tl.split(tl.reshape(x, [x.shape[0], x.shape[1] // 2, 2]))
    return tl.interleave(even * cosine - odd * sine, even * sine + odd * cosine)


@Fitted
@triton.jit(do_not_specialize=["window"])
def attend(
    batch: tl.tensor, source: Held, out: Held, turns: tl.tensor, offset: tl.tensor,
    window: tl.tensor,
    SLOTS: tl.constexpr, DIM: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """One program takes one head of one stream, so nothing else touches its part of the ring.

    That is [head, slot, key or value, channel]. The slots hold a window and a block of queries.
    Blocks of keys begin at multiples of their size, so no chunking changes the order of a sum.
    """
    TYPE: tl.constexpr = tl.float16 if source.plane is None else tl.float32
    PRECISION: tl.constexpr = "ieee" if source.plane is None else "tf32x3"
    head, stream, lane = tl.program_id(0), tl.program_id(1), tl.arange(0, BLOCK)[None, :]
    ring = scratch.ring_of(batch, stream, TYPE) + offset + head * (SLOTS * 2 * DIM) + lane
    start, stop = field(out.table, scratch.START, stream), field(out.table, scratch.STOP, stream)
    pair = tl.arange(0, BLOCK // 2)[None, :]
    turn = tl.load(turns + pair, pair < DIM // 2, 0)
    await_previous(CHAIN)
    release_next(CHAIN)
    for first in range(start, stop, QUERIES):
        row, end = first + tl.arange(0, QUERIES), tl.minimum(first + QUERIES, stop)
        new = (row < stop)[:, None] & (lane < DIM)
        at = scratch.steps_of(source, stream, row) + head * DIM + lane
        angle = row[:, None] * turn
        cosine, sine = quick_sine((angle + 2**30) * _RADIANS), quick_sine(angle * _RADIANS)
        query = _rotated(scratch.read(source, at, new), cosine, sine).to(TYPE)
        key = _rotated(scratch.read(source, at + out.channels, new), cosine, sine)
        value = scratch.read(source, at + 2 * out.channels, new)
        slots = ring + (row % SLOTS * (2 * DIM))[:, None]
        tl.store(slots, key.to(TYPE), new)
        tl.store(slots + DIM, value.to(TYPE), new)
        tl.debug_barrier()

        oldest = tl.maximum(first + 1 - window, 0)
        peak, mass, mixed = softmax.start(QUERIES, BLOCK)
        for block in range(oldest // _KEYS * _KEYS, end, _KEYS):
            step = block + tl.arange(0, _KEYS)
            known = ((step >= oldest) & (step < end))[:, None] & (lane < DIM)
            kept = ring + (step % SLOTS * (2 * DIM))[:, None]
            keys, values = tl.load(kept, known, 0.0), tl.load(kept + DIM, known, 0.0)
            distance = row[:, None] - step[None, :]
            visible = (distance >= 0) & (distance < window)
            peak, mass, mixed = softmax.take_in(
                query, keys, values, visible, softmax.LOG2_E, peak, mass, mixed, PRECISION
            )
        to = scratch.steps_of(out, stream, row) + head * DIM + lane
        scratch.write(out, to, mixed / tl.maximum(mass, 0.5)[:, None], new)
        tl.debug_barrier()
