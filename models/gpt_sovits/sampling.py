"""How the autoregressive model samples a token."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.kernels.choice import has_triton
from ...runtime.networks.sentence import Floats
from ...runtime.transformer import sampler
from ...runtime.transformer.sampler_constants import FAILED, MIN_TEMPERATURE

# The end cannot be among so many first tokens.
_SHORTEST = 11


def sample(logits: Tensor, seen: Tensor, settings: Tensor, count: Tensor, keys: Tensor) -> Tensor:
    """One class for each row of ``logits``. The last class is the end.

    ``settings`` has each row's temperature, top-k, top-p and penalty for what it has ``seen``.
    Unlike the shared sampler's, this top-p comes first, and drops the class that crosses it.
    """
    if not logits.is_cpu:
        return sample_together(logits, seen, settings, count, keys)
    # Between two passes a CPU's caches are cold, and torch's many calls would take a fifth as long.
    numbers = settings.tolist(), count.tolist(), keys.tolist()
    rows = zip(logits.float().numpy(), seen.numpy(), *numbers, strict=True)
    return torch.tensor([_sample_one(*row) for row in rows])


def _sample_one(
    logits: Floats, seen: NDArray[np.bool_], settings: list[float], count: int, key: int
) -> int:
    (temperature, top_k, top_p, penalty), end = settings, len(logits) - 1
    if not np.isfinite(logits).all():
        return FAILED
    logits = np.where(seen, np.where(logits < 0, logits * penalty, logits / penalty), logits)
    logits = logits[:end] if count < _SHORTEST else logits
    order = (-logits).argsort()
    if order[0] == end or temperature < MIN_TEMPERATURE:
        return int(order[0])
    scores = logits[order] - logits[order[0]]
    kept = int((scores >= scores[min(int(top_k), len(scores)) - 1]).sum())
    if top_p < 1:
        mass = np.exp(scores).cumsum()
        kept = min(kept, max(int((mass <= top_p * mass[-1]).sum()), 1))
    noise = np.random.default_rng(key).gumbel(size=kept)
    return int(order[(scores[:kept] / temperature + noise).argmax()])


def sample_together(
    logits: Tensor, seen: Tensor, settings: Tensor, count: Tensor, keys: Tensor
) -> Tensor:
    """``sample`` with no wait for the device. Its chances are the same, but not its noise."""
    if has_triton(logits.device):
        from . import triton_sampling

        return triton_sampling.sample(logits, seen, settings, count >= _SHORTEST, keys)
    logits, end = logits.float(), logits.shape[1] - 1
    top_p, penalty = settings[:, 2:3], settings[:, 3:]
    logits = torch.where(seen, torch.where(logits < 0, logits * penalty, logits / penalty), logits)
    logits[:, end].masked_fill_(count < _SHORTEST, -torch.inf)
    ranked, order = logits.sort(dim=1, descending=True, stable=True)
    beyond = (ranked.softmax(1).cumsum(1) > top_p) & (top_p < 1)
    beyond[:, 0].fill_(False)
    logits = logits.scatter(1, order, ranked.masked_fill(beyond, -torch.inf))
    plain = torch.cat([settings[:, :2], torch.ones_like(top_p)], dim=1)
    tokens = sampler.sample(logits[:, None], plain, keys)[:, 0]
    return tokens.masked_fill((order[:, 0] == end) & (tokens >= 0), end)
