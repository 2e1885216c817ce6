"""The fused twin of ``documents.attend``. It reads its tiles on the device, as a graph needs."""

import math

import triton
import triton.language as tl
from torch import Tensor

from ..kernels.cuda import triton_softmax as softmax
from ..kernels.cuda.triton_chain import await_previous, chained, release_next
from ..kernels.cuda.triton_fitting import Fitted
from .documents import TILE


def attend(q: Tensor, k: Tensor, v: Tensor, tiles: Tensor) -> Tensor:
    """The rows of padding are left unwritten."""
    _, heads, dim = q.shape
    out = q.new_empty(q.shape)
    _attend[heads, len(tiles)](
        *(q, k, v, out, tiles),
        STRIDE=q.stride(0),  # all three are slices of one projection
        HEADS=heads,
        GROUP=heads // k.shape[1],
        DIM=dim,
        SCALE=softmax.LOG2_E.value / math.sqrt(dim),
        QUERIES=TILE,
        WIDTH=max(16, triton.next_power_of_2(dim)),
        KEYS=64 if dim <= 64 else 32,
        num_stages=3 if q.itemsize == 2 else 1,  # within consumer cards' 99 KB of shared memory
        **chained(q.device),
    )
    return out


@Fitted
@triton.jit
def _attend(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, tiles: tl.tensor,
    STRIDE: tl.constexpr, HEADS: tl.constexpr, GROUP: tl.constexpr, DIM: tl.constexpr,
    SCALE: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr,
    CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Tiles start at their document's start, so a sum's order never depends on the packing."""
    release_next(CHAIN)
    head, tile = tl.program_id(0), tiles + 3 * tl.program_id(1)
    start, first, stop = tl.load(tile), tl.load(tile + 1), tl.load(tile + 2)
    await_previous(CHAIN)
    if start < stop:
        rows, dims = start + tl.arange(0, QUERIES)[:, None], tl.arange(0, WIDTH)[None, :]
        own = (rows < stop) & (dims < DIM)
        query = tl.load(q + rows * STRIDE + head * DIM + dims, mask=own, other=0.0)
        peak, mass, mixed = softmax.start(QUERIES, WIDTH)
        lane = tl.arange(0, KEYS)
        places = lane[:, None] * STRIDE + head // GROUP * DIM + dims
        for block in range(first, stop, KEYS):
            inside = (lane[:, None] < stop - block) & (dims < DIM)
            key = tl.load(k + block * STRIDE + places, mask=inside, other=0.0)
            value = tl.load(v + block * STRIDE + places, mask=inside, other=0.0)
            visible = lane[None, :] < stop - block
            peak, mass, mixed = softmax.take_in(
                query, key, value, visible, SCALE, peak, mass, mixed, "ieee"
            )
        tl.store(out + (rows * HEADS + head) * DIM + dims, mixed * (1 / mass)[:, None], mask=own)
