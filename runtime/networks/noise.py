"""Seeded Gaussian noise, quickly."""

from pathlib import Path

import numpy as np

from .layers import Floats

# The standard normal's quantiles at (n + 1/2) / 65,536. The file holds those above zero, as
# ``torch.special.ndtri`` gives them in float32. Stored, they are the same on every machine.
_UPPER_HALF = np.load(Path(__file__).with_name("normal_quantiles.npy"))
_NORMAL_QUANTILES = np.concatenate([-_UPPER_HALF[::-1], _UPPER_HALF])


def normal(random: np.random.Generator, rows: int, columns: int) -> Floats:
    """By table look-up. numpy's own sampler would cost a tenth of first audio."""
    bits = random.bit_generator.random_raw(-(-rows * columns // 4)).view(np.uint16)
    noise: Floats = _NORMAL_QUANTILES.take(bits[: rows * columns], mode="wrap")
    return noise.reshape(rows, columns)
