"""Lays an op's weights out in the order that the kernel reads them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..layers import LeakyRelu, Snake
from ..program import Op
from ..sentence import Floats
from .records import CONV, Arena, address


def pack(op: Op, lanes: int, arena: Arena) -> tuple[NDArray[Any], int]:
    """A job with all its constant fields filled in, and the bytes between speakers' biases."""
    bias = _panels(op.bias, op.gated, lanes)
    job = np.zeros(1, CONV)
    job["weights"] = arena.keep(_panels(op.weight, op.gated, lanes).transpose(2, 0, 1, 3))
    job["bias"] = arena.keep(bias)
    job["zeros"] = address(arena.zeros(op.source.width))
    job["taps"], job["first_tap"], job["dilation"] = op.taps, op.first_tap, op.dilation
    job["depth"], job["columns"] = op.source.width, op.columns
    job["gated"], job["scale"] = op.gated, op.scale
    job["activation"] = op.activation_code
    if isinstance(op.activation, LeakyRelu):
        job["slope"] = op.activation.slope
    if isinstance(op.activation, Snake):
        job["alpha"] = arena.keep(np.tile(floats(op.activation.alpha), op.phases))
        job["gain"] = arena.keep(np.tile(floats(op.activation.gain), op.phases))
    return job, bias[0].nbytes if len(bias) > 1 else 0


def floats(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().float().numpy()


def _panels(tensor: Tensor, gated: bool, lanes: int) -> Floats:
    """Cut the last axis into zero-padded panels of two vectors: [..., panel, 2 * lanes]."""
    halves = np.split(floats(tensor), 2 if gated else 1, axis=-1)
    width = 2 * lanes // len(halves)
    padding = [(0, 0)] * (tensor.ndim - 1) + [(0, -halves[0].shape[-1] % width)]
    cut = [np.pad(half, padding).reshape(*tensor.shape[:-1], -1, width) for half in halves]
    return np.concatenate(cut, axis=-1)
