"""Temperature, top-k and top-p sampling that never leaves the device.

Noise is a hash of the row's key and the class, so a sample depends on nothing else in its batch.
"""

import torch
from torch import Tensor

from ..kernels.choice import has_triton
from .sampler_constants import FAILED, MIN_TEMPERATURE, MIX_A, MIX_B


def sample(logits: Tensor, settings: Tensor, keys: Tensor) -> Tensor:
    """Choose int64 [rows, heads] from [rows, heads, classes].

    ``settings`` is float32 [rows, 3]: temperature, top-k and top-p. ``keys`` is int64 [rows], of
    which the low 32 bits count. Classes that tie at a cut are all kept.
    """
    if has_triton(logits.device):
        from . import triton_sampler

        return triton_sampler.sample(logits, settings, keys)
    logits = logits.float()
    temperature, top_k, top_p = settings[:, None, None].unbind(3)
    best = logits.amax(2, keepdim=True)
    scores = logits - best
    if (warm := temperature >= MIN_TEMPERATURE).any():
        scaled = scores / temperature.clamp(min=MIN_TEMPERATURE)
        weights = scaled.exp()
        kept = weights >= _cut(weights, top_k, top_p)
        noisy = (scaled + _gumbel(keys, logits.shape)).where(kept, -torch.inf)
        scores = noisy.where(warm, scores)
    return scores.argmax(2).where(best[..., 0].isfinite(), FAILED)


def _cut(weights: Tensor, top_k: Tensor, top_p: Tensor) -> Tensor:
    """The least weight that top-k, and then top-p, keep."""
    ranked = weights.sort(2, descending=True).values
    last = top_k.clamp(max=ranked.shape[2]).long().expand(-1, ranked.shape[1], -1) - 1
    mass = ranked.where(ranked >= ranked.gather(2, last), 0).cumsum(2)
    return ranked.gather(2, (mass < top_p * mass[..., -1:]).sum(2, keepdim=True))


def _gumbel(keys: Tensor, shape: torch.Size) -> Tensor:
    lanes = torch.arange(shape[1:].numel(), device=keys.device).view(shape[1:])
    bits = _mix(_mix(keys)[:, None, None] ^ _mix(lanes))
    return -(-(((bits >> 9) + 0.5) / 2**23).log()).log()


def _mix(bits: Tensor) -> Tensor:
    bits = bits & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 16)) * MIX_A) & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 15)) * MIX_B) & 0xFFFFFFFF
    return bits ^ (bits >> 15)
