"""The fused twin of ``Embeddings``'s look-up, which writes nothing but the sums."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 512


def embed(ids: Tensor, table: Tensor, scales: Tensor | None, dtype: torch.dtype) -> Tensor:
    (tokens, count), width = ids.shape, table.shape[1]
    out = table.new_empty((tokens, width), dtype=dtype)
    _embed[tokens, triton.cdiv(width, _BLOCK)](
        ids.contiguous(), table, scales, out, COUNT=count, WIDTH=width, BLOCK=_BLOCK
    )
    return out


@triton.jit
def _embed(
    ids: tl.tensor, table: tl.tensor, scales: tl.tensor, out: tl.tensor,
    COUNT: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    token, column = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for each in tl.static_range(COUNT):
        row = tl.load(ids + token * COUNT + each).to(tl.int64)
        values = tl.load(table + row * WIDTH + column, column < WIDTH, 0).to(tl.float32)
        total += values if scales is None else values * tl.load(scales + row)
    tl.store(out + token * WIDTH + column, total, column < WIDTH)
