"""When each cell of a canvas is revealed: how many in a step, and which are favoured."""

import math
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray

_TIME_SHIFT = 0.1  # under 1, early steps reveal few cells and late ones many
_CODEBOOK_PENALTY = 5.0  # coarse codebooks go first
_TINY = 1e-10


def reveal_counts(cells: int, steps: int) -> list[int]:
    """How many cells each step reveals. Steps that would find none left are dropped."""
    # In float32, as the reference is: a rounding the other way moves a cell to another step.
    even = torch.linspace(0, 1, steps + 1, dtype=torch.float32)
    times = (_TIME_SHIFT * even / (1 + (_TIME_SHIFT - 1) * even)).tolist()
    counts = []
    left = cells
    for start, stop in pairwise(times[:-1]):
        counts.append(min(left, math.ceil(cells * (stop - start))))
        left -= counts[-1]
    return [count for count in (*counts, left) if count]


def reveal_bias(
    frames: int, codebooks: int, temperature: float, noise: torch.Generator
) -> NDArray[np.float32]:
    """What one step adds to each cell's confidence before ranking, as [frames, codebooks].

    The reference divides the confidence by the temperature and adds Gumbel noise. Multiplying
    the noise ranks cells the same, and needs nothing from the device.
    """
    bias = np.empty((frames, codebooks), np.float32)
    bias[:] = -_CODEBOOK_PENALTY * np.arange(codebooks)
    if temperature:
        uniform = torch.rand(codebooks, frames, generator=noise).numpy().T
        bias -= temperature * np.log(_TINY - np.log(uniform + _TINY))
    return bias
