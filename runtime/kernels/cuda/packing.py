"""Groups ops into launches, chooses their tiles, and lays their weights out for the kernel."""

import copy
import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...networks.layers import Floats, LeakyRelu
from ...networks.ops import Op, Value, View
from ...networks.program import Program
from ...networks.tensors import on_device

_WIDEST_MIXED = 128
_ALIGNED_RATE = 32


class Tile(NamedTuple):
    rows: int
    columns: int
    depth: int
    stages: int
    # Each stream begins on a whole tile, which wastes too much where a frame has few rows.
    aligned: bool


class Unit(NamedTuple):
    """One launch. ``last`` is ``first``, or an op of one tap that alone reads it."""

    node: int
    first: Op
    last: Op


def group_ops(program: Program) -> tuple[list[Unit], Program]:
    """Return the launches, and the program with the values that they store and their lifetimes."""
    units: list[Unit] = []
    inner = set()
    for node, op in program.nodes():
        if units and units[-1].first is units[-1].last and _only_mixes(program, node):
            units[-1] = Unit(node, units[-1].first, op)
            inner.add(node - 1)
        else:
            units.append(Unit(node, op, op))
    launched = copy.copy(program)
    launched.last_reader = {
        value: reader + (reader in inner)
        for value, reader in program.last_reader.items()
        if value.node not in inner
    }
    return units, launched


def _only_mixes(program: Program, node: int) -> bool:
    """Whether this op can take its input from the registers of the one before it."""
    before, op, value = program.ops[node - 2], program.ops[node - 1], Value(node - 1, True)
    return (
        op.source == View(value, 0, op.columns)
        and op.taps == 1
        and before.columns == op.columns <= _WIDEST_MIXED
        and (program.stored(node - 1), program.last_reader[value]) == ([value], node)
        and all(view.value != value for view in op.addends)
        and (before.addends, before.scale, len(op.bias)) == ([], 1, 1)
        and all(each.phases == 1 and not each.gated for each in (before, op))
    )


def choose_tile(unit: Unit, rate: int) -> Tile:
    """``rate`` is its rows a frame. A batch never has a say: that could change the rounding."""
    _, depth, width = unit.first.weight.shape
    aligned = rate >= _ALIGNED_RATE
    # The deepest layers have few rows, so only small tiles spread one stream over the device.
    if (depth >= 512 and unit.first is unit.last) or 32 < width <= 64:
        return Tile(64, 64, 64 if depth > 32 else 32, stages=3, aligned=aligned)
    if width > 64:
        return Tile(64, 128, 32, stages=4, aligned=aligned)
    if width > 16 or unit.first.gated:
        return Tile(64, 32, 32, stages=3, aligned=aligned)
    return Tile(128, 16, 32 if depth > 16 else 16, stages=3, aligned=aligned)


def constant_arguments(unit: Unit, tile: Tile, device: torch.device) -> dict[str, Any]:
    """The arguments of ``convolve`` that come from the ops themselves."""
    first, last, mixes = unit.first, unit.last, unit.first is not unit.last
    weights, weight_scale = _planes(first, tile.depth, tile.columns, device)
    mixer, mixer_scale = (
        _planes(last, tile.columns, tile.columns, device) if mixes else (None, None)
    )
    bias = _columns(first.bias, first.gated, tile.columns, device)
    inner = _activation(first, tile, device) if mixes else dict.fromkeys(("slope", "alpha", "gain"))
    return {
        "taps": first.taps,
        "first_tap": first.first_tap,
        "dilation": first.dilation,
        "weights": weights,
        "weight_plane": weights[0].numel(),
        "weight_stride": weights.shape[3],
        "weight_scale": weight_scale,
        "bias": bias,
        "bias_stride": bias.shape[1] if len(bias) > 1 else None,
        **{f"inner_{name}": value for name, value in inner.items()},
        "mixer": mixer,
        "mixer_scale": mixer_scale,
        "mixer_bias": _columns(last.bias, False, tile.columns, device) if mixes else None,
        "scale": last.scale,
        **_activation(last, tile, device),
        "columns": last.columns,
        "CHANNELS": first.source.width,
        "GATED": first.gated,
        "INNER_ACTIVATION": first.activation_code if mixes else 0,
        "ACTIVATION": last.activation_code,
        "ROWS": tile.rows,
        "COLUMNS": tile.columns,
        "DEPTH": tile.depth,
        "ALIGNED": tile.aligned,
        "num_stages": tile.stages,
    }


def _planes(op: Op, depth: int, columns: int, device: torch.device) -> tuple[Tensor, float]:
    weight = F.pad(
        _columns(op.weight, op.gated, columns, device), (0, 0, 0, -op.source.width % depth)
    )
    # Scaled up by a power of two, so that the low parts stay clear of float16's subnormals.
    exponent = math.frexp(float(weight.abs().max()))[1] - 14
    planes = weight.new_empty(2, *weight.shape, dtype=torch.float16)
    split(weight * 2.0**-exponent, planes)
    return planes, 2.0**exponent


def _activation(op: Op, tile: Tile, device: torch.device) -> dict[str, Any]:
    snake = op.snake
    return {
        "slope": op.activation.slope if isinstance(op.activation, LeakyRelu) else 0.0,
        "alpha": _columns(snake[0], False, tile.columns, device) if snake else None,
        "gain": _columns(snake[1], False, tile.columns, device) if snake else None,
    }


def split(x: Tensor, planes: Tensor) -> None:
    """Store float32 numbers as a high and a low float16 plane."""
    planes[0] = x
    planes[1] = x - planes[0]


def _columns(values: Floats, gated: bool, multiple: int, device: torch.device) -> Tensor:
    tensor = on_device(values, device)
    if gated:
        tensor = torch.stack(tensor.chunk(2, dim=-1), dim=-1).flatten(-2)
    return F.pad(tensor, (0, -tensor.shape[-1] % multiple)).contiguous()
