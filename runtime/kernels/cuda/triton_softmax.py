"""The running softmax of every attention kernel. It takes in keys a block at a time.

For each query it keeps the highest score so far (``peak``), the sum of the weights relative to
that (``mass``), and the sum of the weighted values (``mixed``). The answer is ``mixed / mass``.
Weights are powers of two, which the hardware computes, so a scale includes ``LOG2_E``.
"""

import math

import triton
import triton.language as tl

LOG2_E = tl.constexpr(math.log2(math.e))
# Finite, so that a query which has seen no key yet gives zeros and not NaN.
NO_PEAK = tl.constexpr(-1e30)


@triton.jit
def start(QUERIES: tl.constexpr, WIDTH: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    peak, mass = tl.full((QUERIES,), NO_PEAK, tl.float32), tl.zeros((QUERIES,), tl.float32)
    return peak, mass, tl.zeros((QUERIES, WIDTH), tl.float32)


@triton.jit
def take_in(
    queries: tl.tensor, keys: tl.tensor, values: tl.tensor, visible: tl.tensor, scale: tl.tensor,
    peak: tl.tensor, mass: tl.tensor, mixed: tl.tensor, PRECISION: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    scores = tl.dot(queries, tl.trans(keys), input_precision=PRECISION)
    scores = tl.where(visible, scores, -float("inf"))
    # Scaled late, so that scaling and subtracting are one instruction.
    new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
    weights, fade = tl.exp2(scores * scale - new_peak[:, None]), tl.exp2(peak - new_peak)
    mass = mass * fade + tl.sum(weights, 1)
    mixed *= fade[:, None]
    mixed = tl.dot(weights.to(values.dtype), values, mixed, input_precision=PRECISION)
    return new_peak, mass, mixed
