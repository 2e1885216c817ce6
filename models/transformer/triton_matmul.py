# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Products of a few tokens with a large matrix, which cost only the reading of that matrix."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from .triton_chain import await_previous, chained, prefetch, release_next


class Tiling(NamedTuple):
    outputs: int  # of one program
    inputs: int  # of one turn of its loop
    stages: int
    splits: int = 1  # programs that share an output, each summing a part of the inputs
    ahead: int = 0
    late: bool = False


MAX_TOKENS = 128
TILINGS = {
    "plain": Tiling(32, 256, 4, 1, 512),
    "gated": Tiling(32, 128, 4, 1, 512),
    "out": Tiling(32, 128, 4, 4, 512),
    "down": Tiling(32, 128, 4, 4, 512),
}


def fits(x: Tensor, tiling: Tiling | None) -> bool:
    tokens, inputs = x.shape
    return (
        tiling is not None
        and tokens <= MAX_TOKENS
        and x.itemsize == 2
        and inputs % (tiling.inputs * tiling.splits) == 0
    )


def multiply(x: Tensor, weight: Tensor, tiling: Tiling, *, gated: bool = False) -> Tensor:
    """Return [splits, tokens, outputs]: float32 partial sums if there are several splits."""
    tokens, inputs = x.shape
    outputs = len(weight) // 2 if gated else len(weight)
    dtype = torch.float32 if tiling.splits > 1 else x.dtype
    out = x.new_empty((tiling.splits, tokens, outputs), dtype=dtype)
    _multiply[triton.cdiv(outputs, tiling.outputs), tiling.splits](
        x,
        weight,
        out,
        tokens,
        outputs,
        inputs,
        inputs // tiling.splits,
        GATED=gated,
        TOKENS=max(16, triton.next_power_of_2(tokens)),
        OUTPUTS=tiling.outputs,
        INPUTS=tiling.inputs,
        AHEAD=tiling.ahead,
        LATE=tiling.late,
        num_stages=tiling.stages,
        **chained(x.device),
    )
    return out


@triton.jit(do_not_specialize=["tokens"])
def _multiply(
    x, weight, out, tokens, outputs, inputs, span,
    GATED: tl.constexpr, TOKENS: tl.constexpr, OUTPUTS: tl.constexpr, INPUTS: tl.constexpr,
    AHEAD: tl.constexpr, LATE: tl.constexpr, CHAIN: tl.constexpr,
):  # fmt: skip
    first_row, split = tl.program_id(0) * OUTPUTS, tl.program_id(1)
    x += split * span
    weight += split * span
    if CHAIN and AHEAD > 0:
        # Memory would sit idle during the small kernels that come before this one.
        PIECE: tl.constexpr = AHEAD * OUTPUTS // 128
        lane = tl.arange(0, 128)
        ahead = weight + tl.minimum(first_row + lane % OUTPUTS, outputs - 1) * inputs
        ahead += tl.minimum(lane // OUTPUTS * PIECE, span - PIECE)
        prefetch(ahead, 2 * PIECE)
        if GATED:
            prefetch(ahead + outputs * inputs, 2 * PIECE)
    await_previous(CHAIN)
    if not LATE:
        release_next(CHAIN)

    row, token, column = (
        first_row + tl.arange(0, OUTPUTS),
        tl.arange(0, TOKENS),
        tl.arange(0, INPUTS),
    )
    weights = weight + tl.minimum(row, outputs - 1)[:, None] * inputs + column[None, :]
    values = x + token[None, :] * inputs + column[:, None]
    real = token[None, :] < tokens
    total = tl.zeros((OUTPUTS, TOKENS), tl.float32)
    up = tl.zeros((OUTPUTS, TOKENS), tl.float32)
    for start in range(0, span, INPUTS):
        value = tl.load(values + start, mask=real, other=0.0)
        total = tl.dot(tl.load(weights + start, eviction_policy="evict_first"), value, total)
        if GATED:
            lower = tl.load(weights + outputs * inputs + start, eviction_policy="evict_first")
            up = tl.dot(lower, value, up)
    if LATE:
        release_next(CHAIN)
    if GATED:
        total *= tl.sigmoid(total) * up
    places = (split * tokens + token[None, :]) * outputs + row[:, None]
    tl.store(out + places, total, mask=real & (row[:, None] < outputs))
