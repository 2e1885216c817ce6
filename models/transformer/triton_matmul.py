"""Products of a few tokens with a large matrix, which cost only the reading of that matrix."""

from functools import cache
from typing import Literal, NamedTuple, TypeAlias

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


Kind: TypeAlias = Literal["plain", "gated", "split"]

# The fastest in a whole Higgs v3 pass on an H100, by most tokens. Past 64, cuBLAS is faster.
_TILINGS: dict[Kind, dict[int, Tiling]] = {
    "plain": {16: Tiling(16, 256, 5), 64: Tiling(64, 128, 5)},
    "gated": {16: Tiling(32, 256, 5), 32: Tiling(64, 128, 5), 64: Tiling(64, 64, 4)},
    "split": {32: Tiling(32, 128, 5, splits=4), 64: Tiling(64, 64, 6, splits=4)},
}
_SHARED_BYTES = 220 << 10  # what those need of a multiprocessor
_AHEAD = 512  # weights of each row that are prefetched


def choose_tiling(x: Tensor, kind: Kind) -> Tiling | None:
    """``None`` means that this product is better left to the library."""
    tokens, inputs = x.shape
    tiling = next((tiling for most, tiling in _TILINGS[kind].items() if tokens <= most), None)
    if tiling is None or x.itemsize != 2 or not _has_room(x.device):
        return None
    span, rest = divmod(inputs, tiling.splits)
    return None if rest or span % tiling.inputs or span < _AHEAD else tiling


@cache
def _has_room(device: torch.device) -> bool:
    if device.type != "cuda":
        return True
    room: int = torch.cuda.get_device_properties(device).shared_memory_per_multiprocessor
    return room >= _SHARED_BYTES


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
        AHEAD=_AHEAD,
        num_stages=tiling.stages,
        **chained(x.device),
    )
    return out


@triton.jit(do_not_specialize=["tokens"])
def _multiply(
    x: tl.tensor, weight: tl.tensor, out: tl.tensor, tokens: tl.tensor, outputs: tl.tensor,
    inputs: tl.tensor, span: tl.tensor,
    GATED: tl.constexpr, TOKENS: tl.constexpr, OUTPUTS: tl.constexpr, INPUTS: tl.constexpr,
    AHEAD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    first_row, split = tl.program_id(0) * OUTPUTS, tl.program_id(1)
    x += split * span
    weight += split * span
    if CHAIN:
        # Memory would sit idle during the small kernels that come before this one.
        PIECE: tl.constexpr = AHEAD * OUTPUTS // 128
        lane = tl.arange(0, 128)
        ahead = weight + tl.minimum(first_row + lane % OUTPUTS, outputs - 1) * inputs
        ahead += lane // OUTPUTS * PIECE
        prefetch(ahead, 2 * PIECE)
        if GATED:
            prefetch(ahead + outputs * inputs, 2 * PIECE)
    await_previous(CHAIN)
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
    if GATED:
        total *= tl.sigmoid(total) * up
    places = (split * tokens + token[None, :]) * outputs + row[:, None]
    tl.store(out + places, total, mask=real & (row[:, None] < outputs))
