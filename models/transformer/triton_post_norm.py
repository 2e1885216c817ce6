"""Fused twins of ``PostNormOps``: each step between two matrix products is one launch."""

import triton
import triton.language as tl
from torch import Tensor

from .ops import Store
from .post_norm import Affine
from .post_norm_ops import Linear, PostNormOps
from .quantization import Matrix
from .triton_chain import await_previous, chained, release_next
from .triton_ops import TritonProducts, narrow_type
from .triton_quantize import store_row, store_rows


class TritonPostNormOps(TritonProducts, PostNormOps):
    def split(self, x: Matrix, qkv: Linear, store: Store) -> Tensor:
        parts, heads, width = self.linear(x, qkv.weight), self.config.heads, self.config.width
        _store[len(parts), 3](
            *(parts, qkv.bias, store.cache, store.rows, store.cache.stride(1)),
            WIDTH=width,
            DIM=width // heads,
            BLOCK=triton.next_power_of_2(width),
            **chained(parts.device),
        )
        return parts.view(len(parts), 3 * heads, -1)[:, :heads]

    def expand(self, x: Matrix, up: Linear) -> Matrix:
        inner, is_gelu = self.linear(x, up.weight), self.config.activation == "gelu"
        return store_rows(_activate, inner, narrow_type(up.weight), inner, up.bias, is_gelu)

    def project(self, x: Matrix, linear: Linear, residual: Tensor, norm: Affine) -> Matrix:
        parts = self._parts(x, linear.weight, "split")
        arguments = parts, linear.bias, residual, *norm, self.config.epsilon, len(parts)
        return store_rows(_add_norm, residual, narrow_type(linear.weight), *arguments)


@triton.jit
def _store(
    qkv: tl.tensor, bias: tl.tensor, cache: tl.tensor, rows: tl.tensor, head_stride: tl.tensor,
    WIDTH: tl.constexpr, DIM: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Adds the bias to a token's queries in place, or to its keys or values on their way."""
    release_next(CHAIN)
    token, part, column = tl.program_id(0), tl.program_id(1), tl.arange(0, BLOCK)
    inside, places = column < WIDTH, qkv + (token * 3 + part) * WIDTH + column
    shift = tl.load(bias + part * WIDTH + column, inside).to(tl.float32)
    await_previous(CHAIN)
    total = tl.load(places, inside).to(tl.float32) + shift
    plane = (((part - 1) * WIDTH + column) // DIM).to(tl.int64)
    kept = cache + plane * head_stride + tl.load(rows + token) * DIM + column % DIM
    tl.store(places, total, inside & (part == 0))
    tl.store(kept, total, inside & (part > 0))


@triton.jit
def _activate(
    inner: tl.tensor, bias: tl.tensor, GELU: tl.constexpr,
    out: tl.tensor, scales: tl.tensor, signs: tl.tensor,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, SPREAD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    column = tl.arange(0, BLOCK)
    shift = tl.load(bias + column, column < WIDTH, 0.0).to(tl.float32)
    await_previous(CHAIN)
    x = tl.load(inner + tl.program_id(0) * WIDTH + column, column < WIDTH, 0.0) + shift
    x = 0.5 * x * (1 + tl.erf(x * 0.7071067811865476)) if GELU else tl.where(x < 0, 0.0, x)
    store_row(x, out, scales, signs, WIDTH, BLOCK, SPREAD)


@triton.jit
def _add_norm(
    parts: tl.tensor, bias: tl.tensor, residual: tl.tensor, gamma: tl.tensor, beta: tl.tensor,
    epsilon: tl.tensor, PARTS: tl.constexpr, out: tl.tensor, scales: tl.tensor, signs: tl.tensor,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, SPREAD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    column = tl.arange(0, BLOCK)
    inside, places = column < WIDTH, tl.program_id(0) * WIDTH + column
    total = tl.load(bias + column, inside, 0.0).to(tl.float32)
    gains, shifts = tl.load(gamma + column, inside, 0.0), tl.load(beta + column, inside, 0.0)
    await_previous(CHAIN)
    total += tl.load(residual + places, inside, 0.0)
    for part in tl.static_range(PARTS):
        total += tl.load(parts + part * tl.num_programs(0) * WIDTH + places, inside, 0.0)
    centred = tl.where(inside, total - tl.sum(total) / WIDTH, 0.0)
    normed = centred * tl.rsqrt(tl.sum(centred * centred) / WIDTH + epsilon) * gains + shifts
    tl.store(residual + places, normed, inside)
    store_row(normed, out, scales, signs, WIDTH, BLOCK, SPREAD)
