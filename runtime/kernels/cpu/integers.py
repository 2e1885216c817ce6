"""Rounds weights to 16-bit integers, and lays them out as integers.h multiplies them."""

import numpy as np

from ...networks.sentence import Floats

# Rounding lengthens a column by at most half the root of its depth, which leaves it under 2^16.
_COLUMN_LENGTH = 65520


def round_panels(panels: Floats, chunk_depth: int) -> Floats:
    """Takes [..., depth, panel width]. Each chunk becomes its columns' scales, and then words."""
    *leading, depth, width = panels.shape
    padded = np.pad(panels, [*[(0, 0)] * len(leading), (0, -depth % width), (0, 0)])
    parts = []
    for first in range(0, depth, chunk_depth):
        chunk = np.ascontiguousarray(padded[..., first : first + chunk_depth, :])
        lengths = np.sqrt(np.square(chunk).sum(axis=-2, keepdims=True) + np.float32(1e-30))
        peaks = np.abs(chunk).max(axis=-2, keepdims=True)
        scales = np.maximum(lengths / _COLUMN_LENGTH, peaks / np.iinfo(np.int16).max)
        whole = np.rint(chunk / scales).astype(np.int16).reshape(*leading, -1, 2, width**2 // 2)
        words = np.stack([whole[..., 0, :], whole[..., 1, :]], axis=-1).view(np.float32)
        parts += [scales, words.reshape(*leading, -1, width)]
    return np.concatenate(parts, axis=-2)
