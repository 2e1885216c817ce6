"""The fused twin of ``sampling.sample_together``."""

import triton
import triton.language as tl
from torch import Tensor

from ...runtime.transformer.triton_sampler import cut, sample_class


def sample(logits: Tensor, seen: Tensor, settings: Tensor, may_end: Tensor, keys: Tensor) -> Tensor:
    (rows, classes), out = logits.shape, keys.new_empty(len(keys))
    _sample[(rows,)](
        logits, seen, settings, may_end, keys, out, classes, triton.next_power_of_2(classes)
    )
    return out


@triton.jit
def _sample(
    logits: tl.tensor, seen: tl.tensor, settings: tl.tensor, may_end: tl.tensor, keys: tl.tensor,
    out: tl.tensor, CLASSES: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    row, choice = tl.program_id(0), tl.arange(0, BLOCK)
    temperature, top_k = tl.load(settings + 4 * row), tl.load(settings + 4 * row + 1)
    top_p, penalty = tl.load(settings + 4 * row + 2), tl.load(settings + 4 * row + 3)
    inside = choice < tl.where(tl.load(may_end + row), CLASSES, CLASSES - 1)
    scores = tl.load(logits + row * CLASSES + choice, inside, -float("inf")).to(tl.float32)
    penalised = tl.where(scores < 0, scores * penalty, scores / penalty)
    scores = tl.where(tl.load(seen + row * CLASSES + choice, inside, False), penalised, scores)
    best = tl.argmax(tl.where(scores == scores, scores, 0.0), 0)
    if top_p < 1:
        weights = tl.exp(scores - tl.max(scores))
        allowed = top_p * tl.sum(weights)
        bar = cut(weights, weights, allowed)
        # Classes that tie at the bar are counted in their order, as after a stable sort.
        tied = tl.cumsum(tl.where(weights == bar, weights, 0.0), 0)
        beyond = tl.sum(tl.where(weights > bar, weights, 0.0)) + tied > allowed
        dropped = (weights < bar) | (weights == bar) & beyond
        scores = tl.where(dropped & (choice != best), -float("inf"), scores)
    token = sample_class(scores, inside, choice, tl.load(keys + row), temperature, top_k, None)
    tl.store(out + row, tl.where((best == CLASSES - 1) & (token >= 0), best, token))
