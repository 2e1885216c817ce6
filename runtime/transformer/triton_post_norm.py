"""Fused twins of ``PostNormOps``: each step between two matrix products is one launch, or none."""

import triton
import triton.language as tl
from torch import Tensor

from .ops import Store
from .post_norm import Affine
from .post_norm_ops import Linear, PostNormOps
from .quantization import Matrix
from .triton_chain import await_previous, release_next
from .triton_matmul import Finish
from .triton_ops import TritonProducts, narrow_type
from .triton_quantize import store_row, store_rows


class TritonPostNormOps(TritonProducts, PostNormOps):
    def split(self, x: Matrix, qkv: Linear, store: Store) -> Tensor:
        heads, width = self.config.heads, self.config.width
        sizes = tl.constexpr(width), tl.constexpr(width // heads)
        finish = Finish(_store, (qkv.bias, *store, store.cache.stride(1), *sizes))
        parts = self._parts(x, qkv.weight, "plain", finish)[0]
        return parts.view(len(parts), 3 * heads, -1)[:, :heads]

    def expand(self, x: Matrix, up: Linear) -> Matrix:
        is_gelu = tl.constexpr(self.config.activation == "gelu")
        return self._parts(x, up.weight, "plain", Finish(_activate, (up.bias, is_gelu)))[0]

    def project(self, x: Matrix, linear: Linear, residual: Tensor, norm: Affine) -> Matrix:
        parts = self._parts(x, linear.weight, "split")
        arguments = parts, linear.bias, residual, *norm, self.config.epsilon, len(parts)
        return store_rows(_add_norm, residual, narrow_type(linear.weight), *arguments)


@triton.jit
def _store(
    qkv: tl.tensor, token: tl.tensor, column: tl.tensor, real: tl.tensor, arguments: tl.tuple
) -> tl.tensor:
    """Adds the bias, and puts the keys and values in the cache."""
    bias, cache, rows, head_stride, WIDTH, DIM = arguments
    qkv += tl.load(bias + column + 0 * token, real)
    plane = ((column - WIDTH) // DIM).to(tl.int64)
    kept = cache + plane * head_stride + tl.load(rows + token + 0 * column, real) * DIM
    tl.store(kept + column % DIM, qkv, real & (column >= WIDTH))
    return qkv


@triton.jit
def _activate(
    x: tl.tensor, token: tl.tensor, column: tl.tensor, real: tl.tensor, arguments: tl.tuple
) -> tl.tensor:
    bias, GELU = arguments
    x += tl.load(bias + column + 0 * token, real)
    return 0.5 * x * (1 + tl.erf(x * 0.7071067811865476)) if GELU else tl.where(x < 0, 0.0, x)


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
