"""Seeded Gaussian noise, quickly."""

import numpy as np
import torch

from .sentence import Floats

_NORMAL_QUANTILES = torch.special.ndtri((torch.arange(1 << 16) + 0.5) / (1 << 16)).numpy()


def normal(random: np.random.Generator, rows: int, columns: int) -> Floats:
    """By table look-up. numpy's own sampler would cost a tenth of first audio."""
    bits = random.bit_generator.random_raw(-(-rows * columns // 4)).view(np.uint16)
    noise: Floats = _NORMAL_QUANTILES.take(bits[: rows * columns], mode="wrap")
    return noise.reshape(rows, columns)
