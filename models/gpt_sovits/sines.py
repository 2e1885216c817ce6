"""The waves from which the networks tell positions and times."""

import math

import torch
from torch import Tensor


def angles(places: Tensor, count: int, span: int) -> Tensor:
    """Float32 [places, count]. Each wave is 10,000 times slower than the one ``span`` before it."""
    numbers = torch.arange(count, dtype=torch.float32, device=places.device)
    return places.float()[:, None] * torch.exp(numbers * -(math.log(10_000) / span))
