"""Chooses an op's tile, and lays its weights out for the Triton kernel."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..layers import LeakyRelu, Snake
from ..plain import place
from ..program import Op


class Tile(NamedTuple):
    rows: int
    columns: int
    depth: int
    stages: int


def choose_tile(op: Op) -> Tile:
    """The tile depends on the op alone: a batch that chose it could change the rounding."""
    _, depth, width = op.weight.shape
    # The deepest layers have few rows, so only small tiles spread one stream over the device.
    if depth >= 512:
        return Tile(64, 64, 64, stages=3)
    if width >= 128:
        return Tile(64, 128, 32, stages=4)
    if width > 32:
        return Tile(64, 64, 32, stages=3)
    return Tile(128, 32 if width > 16 or op.gated else 16, 32, stages=2)


def constant_arguments(op: Op, device: torch.device) -> dict[str, Any]:
    """The arguments of ``convolve`` that come from the op itself."""
    tile, op = choose_tile(op), place(op, device)
    weight, bias = (_columns(t, op.gated, tile.columns) for t in (op.weight, op.bias))
    weight = F.pad(weight, (0, 0, 0, -op.source.width % tile.depth))
    # Scaled up by a power of two, so that the low parts stay clear of float16's subnormals.
    exponent = math.frexp(float(weight.abs().max()))[1] - 14
    planes = torch.empty(2, *weight.shape, dtype=torch.float16, device=device)
    split(weight * 2.0**-exponent, planes)
    snake = op.activation if isinstance(op.activation, Snake) else None
    return {
        "depth": op.source.width,
        "taps": op.taps,
        "first_tap": op.first_tap,
        "dilation": op.dilation,
        "weights": planes,
        "weight_plane": weight.numel(),
        "weight_stride": weight.shape[2],
        "weight_scale": 2.0**exponent,
        "bias": bias,
        "bias_stride": bias.shape[1] if len(bias) > 1 else None,
        "scale": op.scale,
        "slope": op.activation.slope if isinstance(op.activation, LeakyRelu) else 0.0,
        "alpha": snake.alpha if snake else None,
        "gain": snake.gain if snake else None,
        "columns": op.columns,
        "GATED": op.gated,
        "ACTIVATION": op.activation_code,
        "ROWS": tile.rows,
        "COLUMNS": tile.columns,
        "DEPTH": tile.depth,
        "num_stages": tile.stages,
    }


def split(x: Tensor, planes: Tensor) -> None:
    """Store float32 numbers as a high and a low float16 plane."""
    planes[0] = x
    planes[1] = x - planes[0]


def _columns(tensor: Tensor, gated: bool, multiple: int) -> Tensor:
    if gated:
        tensor = torch.stack(tensor.chunk(2, dim=-1), dim=-1).flatten(-2)
    return F.pad(tensor, (0, -tensor.shape[-1] % multiple)).contiguous()
