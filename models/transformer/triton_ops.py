"""Fused twins of ``ops``: each step between two matrix products is one launch, or none."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from .ops import Ops, Store
from .triton_chain import await_previous, chained, release_next
from .triton_matmul import choose_tiling, multiply

_GATE_BLOCK = 1024
_ROTATE_HEADS = 16


class TritonOps(Ops):
    def linear(self, x: Tensor, weight: Tensor) -> Tensor:
        if tiling := choose_tiling(x, "plain"):
            return multiply(x, weight, tiling)[0]
        return F.linear(x, weight)

    def gated(self, x: Tensor, gate_up: Tensor) -> Tensor:
        if tiling := choose_tiling(x, "gated"):
            return multiply(x, gate_up, tiling, gated=True)[0]
        width = len(gate_up) // 2
        out = x.new_empty(len(x), width)
        _gate[len(x), triton.cdiv(width, _GATE_BLOCK)](
            F.linear(x, gate_up), out, width, BLOCK=_GATE_BLOCK, **chained(x.device)
        )
        return out

    def project(self, x: Tensor, weight: Tensor, residual: Tensor, gain: Tensor) -> Tensor:
        if tiling := choose_tiling(x, "split"):
            parts = multiply(x, weight, tiling)
        else:
            parts = F.linear(x, weight)[None]
        out = torch.empty_like(residual)
        block = triton.next_power_of_2(len(gain))
        _add_norm[(len(x),)](
            parts,
            residual,
            gain,
            out,
            self.config.eps,
            WIDTH=len(gain),
            PARTS=len(parts),
            BLOCK=block,
            num_warps=max(1, min(16, block // 256)),
            **chained(x.device),
        )
        return out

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


@triton.jit
def _gate(
    gate_up: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr, CHAIN: tl.constexpr
) -> None:
    release_next(CHAIN)
    token, column = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = column < width
    await_previous(CHAIN)
    gate = tl.load(gate_up + 2 * token * width + column, mask=inside).to(tl.float32)
    up = tl.load(gate_up + (2 * token + 1) * width + column, mask=inside).to(tl.float32)
    tl.store(out + token * width + column, gate * tl.sigmoid(gate) * up, mask=inside)


@triton.jit
def _add_norm(
    parts: tl.tensor, residual: tl.tensor, gain: tl.tensor, out: tl.tensor, eps: tl.tensor,
    WIDTH: tl.constexpr, PARTS: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    column = tl.arange(0, BLOCK)
    inside = column < WIDTH
    places = tl.program_id(0) * WIDTH + column
    gains = tl.load(gain + column, mask=inside).to(tl.float32)
    await_previous(CHAIN)
    total = tl.load(residual + places, mask=inside, other=0.0).to(tl.float32)
    for part in tl.static_range(PARTS):
        total += tl.load(parts + part * tl.num_programs(0) * WIDTH + places, mask=inside, other=0.0)
    tl.store(residual + places, total, mask=inside)
    scale = tl.rsqrt(tl.sum(total * total) / WIDTH + eps)
    tl.store(out + places, total * scale * gains, mask=inside)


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
