"""The fused twin of ``quantization.quantize``, as a kernel and as the last part of others."""

from typing import Any, cast

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..kernels.cuda.triton_chain import await_previous, chained, release_next
from .quantization import LARGEST, LEAST_SCALE, Matrix, Quantized, hadamard, spread

_LEAST_SCALE = tl.constexpr(LEAST_SCALE)
_INT8, _FP8 = (tl.constexpr(LARGEST[dtype]) for dtype in (torch.int8, torch.float8_e4m3fn))


def store_rows(kernel: Any, like: Tensor, dtype: torch.dtype | None, *arguments: object) -> Matrix:
    """Run a kernel that ends in ``store_row``, once a row. No ``dtype`` means ``like``'s own."""
    tokens, width = like.shape
    size, block = spread(width, dtype) if dtype else 1, triton.next_power_of_2(width)
    out = like.new_empty(like.shape, dtype=dtype)
    scales = like.new_empty(tokens, dtype=torch.float32) if dtype else None
    signs = hadamard(size, like.device, like.dtype) if size > 1 else None
    kernel[(tokens,)](
        *(*arguments, out, scales, signs, width, block, size),
        # The warps decide the order of a row's sums, so the number of rows must not choose them.
        num_warps=max(1, min(8, block // 512)),
        **chained(like.device),
    )
    return out if scales is None else Quantized(out, scales)


def quantize(x: Tensor, dtype: torch.dtype) -> Quantized:
    return cast(Quantized, store_rows(_quantize, x, dtype, x))


@triton.jit
def store_row(
    row: tl.tensor, out: tl.tensor, scales: tl.tensor, signs: tl.tensor,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, SPREAD: tl.constexpr,
) -> None:  # fmt: skip
    """Store this program's float32 ``row``, which is zero past ``WIDTH``."""
    token, column = tl.program_id(0), tl.arange(0, BLOCK)
    if signs is not None:
        lane = tl.arange(0, SPREAD)
        mixer = tl.load(signs + lane[:, None] * SPREAD + lane[None, :])
        pieces = tl.reshape(row.to(mixer.dtype), (BLOCK // SPREAD, SPREAD))
        row = tl.dot(pieces, mixer, input_precision="ieee") * SPREAD**-0.5
        column = tl.arange(0, BLOCK // SPREAD)[:, None] * SPREAD + lane[None, :]
    if scales is not None:
        WHOLE: tl.constexpr = out.dtype.element_ty == tl.int8
        peak = tl.max(tl.abs(row)) / (_INT8 if WHOLE else _FP8)
        # A maximum passes over what is not a number, which must still reach the logits.
        scale = tl.maximum(peak, _LEAST_SCALE) + 0 * tl.sum(row)
        tl.store(scales + token, scale)
        row *= 1 / scale
        if WHOLE:
            row = tl.floor(row + 0.5)
    tl.store(out + token * WIDTH + column, row, mask=column < WIDTH)


@triton.jit
def _quantize(
    x: tl.tensor, out: tl.tensor, scales: tl.tensor, signs: tl.tensor,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, SPREAD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    column = tl.arange(0, BLOCK)
    await_previous(CHAIN)
    row = tl.load(x + tl.program_id(0) * WIDTH + column, column < WIDTH, 0.0).to(tl.float32)
    store_row(row, out, scales, signs, WIDTH, BLOCK, SPREAD)
