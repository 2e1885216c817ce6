"""Fused twins of ``ops``: each step between two matrix products is one launch, or none."""

from typing import cast

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..kernels.cuda.triton_chain import await_previous, chained, release_next
from .ops import Ops, Products, Store
from .quantization import Matrix, Quantized
from .triton_matmul import multiply
from .triton_quantize import quantize, store_row, store_rows

_ROTATE_HEADS = 16


class TritonProducts(Products):
    def linear(self, x: Matrix, weight: Matrix, bias: Tensor | None = None) -> Tensor:
        return multiply(self._like(x, weight), weight, self.dtype, bias=bias)

    def narrow(self, x: Matrix, like: Quantized) -> Quantized:
        return x if isinstance(x, Quantized) else quantize(x, like.values.dtype)

    def _like(self, x: Matrix, weight: Matrix) -> Matrix:
        return self.narrow(x, weight) if isinstance(weight, Quantized) else x


class TritonOps(TritonProducts, Ops):
    def norm(self, x: Tensor, gain: Tensor) -> Tensor:
        return cast(Tensor, store_rows(_add_norm, x, None, None, x, gain, self.config.eps))

    def gated(self, x: Matrix, gate_up: Matrix) -> Matrix:
        return multiply(self._like(x, gate_up), gate_up, self.dtype, gated=True)

    def project(self, x: Matrix, weight: Matrix, residual: Tensor, gain: Tensor) -> Matrix:
        arguments = self.linear(x, weight), residual, gain, self.config.eps
        return store_rows(_add_norm, residual, narrow_type(weight), *arguments)

    def rotate(self, qkv: Tensor, gains: Tensor | None, turns: Tensor, store: Store | None) -> None:
        config = self.config
        cache, rows = store or (None, None)
        touched = config.heads + config.kv_heads * (1 if store is None else 2)
        _rotate[len(qkv), triton.cdiv(touched, _ROTATE_HEADS)](
            qkv,
            gains,
            turns,
            cache,
            rows,
            0 if cache is None else cache.stride(1),
            config.eps,
            HEADS=config.heads,
            KV_HEADS=config.kv_heads,
            TOUCHED=touched,
            HALF=config.head_dim // 2,
            ROWS=_ROTATE_HEADS,
            BLOCK=triton.next_power_of_2(config.head_dim // 2),
            **chained(qkv.device),
        )


def narrow_type(weight: Matrix) -> torch.dtype | None:
    return weight.values.dtype if isinstance(weight, Quantized) else None


@triton.jit
def _add_norm(
    addend: tl.tensor, residual: tl.tensor, gain: tl.tensor, eps: tl.tensor,
    out: tl.tensor, scales: tl.tensor, signs: tl.tensor,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, SPREAD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    column = tl.arange(0, BLOCK)
    inside = column < WIDTH
    places = tl.program_id(0) * WIDTH + column
    gains = tl.load(gain + column, mask=inside, other=0.0).to(tl.float32)
    await_previous(CHAIN)
    total = tl.load(residual + places, mask=inside, other=0.0).to(tl.float32)
    if addend is not None:
        total += tl.load(addend + places, mask=inside, other=0.0)
        tl.store(residual + places, total, mask=inside)
    scale = tl.rsqrt(tl.sum(total * total) / WIDTH + eps)
    store_row(total * scale * gains, out, scales, signs, WIDTH, BLOCK, SPREAD)


@triton.jit
def _rotate(
    qkv: tl.tensor, gains: tl.tensor, turns: tl.tensor, cache: tl.tensor, rows: tl.tensor,
    head_stride: tl.tensor, eps: tl.tensor,
    HEADS: tl.constexpr, KV_HEADS: tl.constexpr, TOUCHED: tl.constexpr, HALF: tl.constexpr,
    ROWS: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """One program takes ``ROWS`` of a token's heads. Values are touched only to be stored."""
    release_next(CHAIN)
    token, column = tl.program_id(0), tl.arange(0, BLOCK)[None, :]
    head = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    inside = (head < TOUCHED) & (column < HALF)
    places = qkv + (token * (HEADS + 2 * KV_HEADS) + head) * 2 * HALF + column
    if gains is not None:
        gain = gains + tl.where(head < HEADS, 0, 2 * HALF) + column
        low_gain, high_gain = tl.load(gain, mask=inside), tl.load(gain + HALF, mask=inside)
    await_previous(CHAIN)
    cos = tl.load(turns + token * 2 * HALF + column, mask=column < HALF).to(tl.float32)
    sin = tl.load(turns + (token * 2 + 1) * HALF + column, mask=column < HALF).to(tl.float32)
    raw_low = tl.load(places, mask=inside, other=0.0).to(tl.float32)
    raw_high = tl.load(places + HALF, mask=inside, other=0.0).to(tl.float32)
    low, high = raw_low, raw_high
    if gains is not None:
        scale = tl.rsqrt(tl.sum(low * low + high * high, 1, keep_dims=True) / (2 * HALF) + eps)
        low, high = low * scale * low_gain, high * scale * high_gain
    new_low = tl.where(head < HEADS + KV_HEADS, low * cos - high * sin, raw_low)
    new_high = tl.where(head < HEADS + KV_HEADS, high * cos + low * sin, raw_high)
    tl.store(places, new_low, mask=inside)
    tl.store(places + HALF, new_high, mask=inside)
    if cache is not None:
        plane = (head - HEADS).to(tl.int64)
        kept = cache + plane * head_stride + tl.load(rows + token) * 2 * HALF + column
        tl.store(kept, new_low, mask=inside & (head >= HEADS))
        tl.store(kept + HALF, new_high, mask=inside & (head >= HEADS))
