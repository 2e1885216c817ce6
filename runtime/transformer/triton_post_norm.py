"""Fused twins of ``PostNormOps``: each step between two matrix products is one launch, or none."""

import triton
import triton.language as tl
from torch import Tensor

from ..kernels.cuda.triton_chain import await_previous, release_next
from .ops import Store
from .post_norm import Affine
from .post_norm_ops import Linear, PostNormOps
from .quantization import Matrix
from .triton_matmul import Finish, multiply
from .triton_ops import TritonProducts, narrow_type
from .triton_quantize import store_row, store_rows


class TritonPostNormOps(TritonProducts, PostNormOps):
    def split(self, x: Matrix, qkv: Linear, store: Store) -> Tensor:
        heads, width = self.config.heads, self.config.width
        sizes = tl.constexpr(width), tl.constexpr(width // heads)
        parts = self._finished(x, qkv, Finish(_store, (*store, store.cache.stride(1), *sizes)))
        return parts.view(len(parts), 3 * heads, -1)[:, :heads]

    def expand(self, x: Matrix, up: Linear) -> Matrix:
        is_gelu = tl.constexpr(self.config.activation == "gelu")
        return self._finished(x, up, Finish(_activate, (is_gelu,)))

    def project(self, x: Matrix, linear: Linear, residual: Tensor, norm: Affine) -> Matrix:
        arguments = self.linear(x, *linear), residual, *norm, self.config.epsilon
        return store_rows(_add_norm, residual, narrow_type(linear.weight), *arguments)

    def _finished(self, x: Matrix, linear: Linear, finish: Finish) -> Tensor:
        weight, bias = linear
        return multiply(self._like(x, weight), weight, self.dtype, bias=bias, finish=finish)


@triton.jit
def _store(
    qkv: tl.tensor, token: tl.tensor, column: tl.tensor, real: tl.tensor, arguments: tl.tuple
) -> tl.tensor:
    """Puts the keys and values in the cache."""
    cache, rows, head_stride, WIDTH, DIM = arguments
    plane = ((column - WIDTH) // DIM).to(tl.int64)
    kept = cache + plane * head_stride + tl.load(rows + token) * DIM
    tl.store(kept + column % DIM, qkv, real & (column >= WIDTH))
    return qkv


@triton.jit
def _activate(
    x: tl.tensor, token: tl.tensor, column: tl.tensor, real: tl.tensor, arguments: tl.tuple
) -> tl.tensor:
    (GELU,) = arguments
    return 0.5 * x * (1 + tl.erf(x * 0.7071067811865476)) if GELU else tl.where(x < 0, 0.0, x)


@triton.jit
def _add_norm(
    addend: tl.tensor, residual: tl.tensor, gamma: tl.tensor, beta: tl.tensor, epsilon: tl.tensor,
    out: tl.tensor, scales: tl.tensor, signs: tl.tensor,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, SPREAD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    column = tl.arange(0, BLOCK)
    inside, places = column < WIDTH, tl.program_id(0) * WIDTH + column
    gains, shifts = tl.load(gamma + column, inside, 0.0), tl.load(beta + column, inside, 0.0)
    await_previous(CHAIN)
    total = tl.load(residual + places, inside, 0.0).to(tl.float32)
    total += tl.load(addend + places, inside, 0.0)
    centred = tl.where(inside, total - tl.sum(total) / WIDTH, 0.0)
    normed = centred * tl.rsqrt(tl.sum(centred * centred) / WIDTH + epsilon) * gains + shifts
    tl.store(residual + places, normed, inside)
    store_row(normed, out, scales, signs, WIDTH, BLOCK, SPREAD)
