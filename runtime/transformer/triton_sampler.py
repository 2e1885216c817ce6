"""The fused twin of ``sampler.sample``. It finds both cuts by bisection, so it sorts nothing."""

import triton
import triton.language as tl
from torch import Tensor

from .sampler_constants import FAILED, MIN_TEMPERATURE, MIX_A, MIX_B

_FAILED = tl.constexpr(FAILED)
_MIN_TEMPERATURE = tl.constexpr(MIN_TEMPERATURE)
_MIX_A, _MIX_B = tl.constexpr(MIX_A), tl.constexpr(MIX_B)


def sample(logits: Tensor, settings: Tensor, keys: Tensor) -> Tensor:
    rows, heads, classes = logits.shape
    out = keys.new_empty(rows, heads)
    _sample[rows, heads](logits, settings, keys, out, classes, triton.next_power_of_2(classes))
    return out


@triton.jit
def _sample(
    logits: tl.tensor, settings: tl.tensor, keys: tl.tensor, out: tl.tensor,
    CLASSES: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    row, head, choice = tl.program_id(0), tl.program_id(1), tl.arange(0, BLOCK)
    place, inside = row * tl.num_programs(1) + head, choice < CLASSES
    scores = tl.load(logits + place * CLASSES + choice, mask=inside, other=-float("inf"))
    temperature, top_k = tl.load(settings + 3 * row), tl.load(settings + 3 * row + 1)
    top_p, key = tl.load(settings + 3 * row + 2), tl.load(keys + row)
    lanes = head * CLASSES + choice
    tl.store(out + place, sample_class(scores, inside, lanes, key, temperature, top_k, top_p))


@triton.jit
def sample_class(
    scores: tl.tensor, inside: tl.tensor, lanes: tl.tensor, key: tl.tensor,
    temperature: tl.tensor, top_k: tl.tensor, top_p: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """``lanes`` number the classes for the noise. ``top_p`` may be ``None``."""
    scores = scores.to(tl.float32) - tl.max(scores).to(tl.float32)
    failed = tl.max((scores != scores).to(tl.int32)) > 0
    if temperature >= _MIN_TEMPERATURE:
        scores /= temperature
        weights = tl.exp(scores)
        kept = weights >= cut(weights, inside.to(tl.float32), top_k)
        if top_p is not None:
            weights = tl.where(kept, weights, 0.0)
            kept &= weights >= cut(weights, weights, top_p * tl.sum(weights))
        bits = _mix(_mix(key.to(tl.uint32)) ^ _mix(lanes.to(tl.uint32)))
        noise = -tl.log(-tl.log(((bits >> 9).to(tl.float32) + 0.5) / 2**23))
        scores = tl.where(kept, scores + noise, -float("inf"))
    best = tl.argmax(tl.where(scores == scores, scores, 0.0), 0)  # The interpreter refuses NaNs.
    return tl.where(failed, _FAILED, best)


@triton.jit
def cut(weights: tl.tensor, amounts: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """The highest bar such that the weights that reach it have ``wanted`` of ``amounts``."""
    # Floats in [0, 1] are ordered as their low 30 bits are.
    order = weights.to(tl.int32, bitcast=True)
    bar = tl.full((), 0, tl.int32)
    for bit in range(30):
        higher = bar | (1 << (29 - bit))
        reached = tl.sum(tl.where(order >= higher, amounts, 0.0))
        bar = tl.where((reached >= wanted) & (reached > 0), higher, bar)
    return bar.to(tl.float32, bitcast=True)


@triton.jit
def _mix(bits: tl.tensor) -> tl.tensor:
    bits = (bits ^ (bits >> 16)) * _MIX_A
    bits = (bits ^ (bits >> 15)) * _MIX_B
    return bits ^ (bits >> 15)
