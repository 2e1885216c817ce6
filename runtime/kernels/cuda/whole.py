"""The whole-segment layers on Triton kernels, for a batch.

Products are of float16 operands, summed in float32: the ten bits that torch's own convolutions
keep on a GPU. A ``precise`` layer splits both operands in two, for nearly float32's accuracy.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from triton import cdiv, next_power_of_2

from ...networks.sentence import Floats
from ...networks.whole.kernels import ActivatedConv, Activation, Kernels, Packed, Part, Rows
from . import triton_whole

_DEPTH = 64
# Rows, columns, warps and stages: for layers with many rows a frame, and for the others.
_LARGE_TILE, _SMALL_TILE = (64, 128, 4, 4), (64, 32, 4, 5)
_MANY_ROWS = 8
# Weights are scaled up to about this, so that their low parts are no subnormal numbers.
_WEIGHT_PEAK = 2.0**14


class _PackedConv(NamedTuple):
    weights: Tensor
    scale: float
    bias: Tensor
    alpha: Tensor
    planes: int
    activation: int
    slope: float
    first_tap: int
    dilation: int


class CudaKernels(Kernels):
    name = "triton"
    exact = True
    batches = True
    xp = torch

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def grain(self) -> float:
        return math.inf

    def empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device)

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)

    def constant(self, values: Any) -> Tensor:
        return torch.from_numpy(np.array(values, order="C")).to(self.device)

    def pack(self, layer: ActivatedConv) -> Packed:
        _, depth, columns = layer.weight.shape
        spare = -columns % _LARGE_TILE[1]
        weight = F.pad(self.constant(layer.weight), (0, spare, 0, -depth % _DEPTH))
        scale = 2.0 ** math.frexp(float(weight.abs().max()))[1] / _WEIGHT_PEAK
        weights = high = (weight / scale).half()
        if layer.precise:
            weights = torch.cat([high, (weight / scale - high).half(), high], dim=1)
        bias = F.pad(self.constant(layer.bias), (0, spare))
        own = _PackedConv(
            weights,
            scale,
            bias,
            alpha=bias if layer.alpha is None else self.constant(layer.alpha),
            planes=3 if layer.precise else 1,
            activation=get_args(Activation).index(layer.activation),
            slope=layer.slope,
            first_tap=layer.first_tap,
            dilation=layer.dilation,
        )
        return Packed(depth, columns, layer.growth, weights.numel(), own)

    def pack_recurrent(self, weight: Floats) -> Tensor:
        return self.constant(weight.transpose(0, 3, 2, 1))

    def convolve(
        self,
        layer: Packed,
        x: Rows,
        affine: Tensor | None,
        addends: Sequence[Tensor],
        scale: float,
        y: Tensor,
        part: Part,
    ) -> None:
        own: _PackedConv = layer.own
        (segments, capacity, _), (taps, depth, padded_columns) = x.data.shape, own.weights.shape
        operand = torch.empty((segments, capacity, depth), dtype=torch.float16, device=self.device)
        padded, rows = depth // own.planes, 32
        triton_whole.activate[cdiv(capacity, rows), padded // _DEPTH, segments](
            *_source(x), layer.depth, own.bias if affine is None else affine,
            0 if affine is None else affine.stride(0), own.activation, own.slope, own.alpha,
            operand, capacity, padded, own.planes, ROWS=rows, DEPTH=_DEPTH,
        )  # fmt: skip
        is_large = x.rate >= _MANY_ROWS and layer.columns >= _LARGE_TILE[1]
        rows, columns, warps, stages = _LARGE_TILE if is_large else _SMALL_TILE
        first, second, *_ = *addends, y, y
        triton_whole.convolve[cdiv(y.shape[1], rows), cdiv(layer.columns, columns), segments](
            operand, capacity, depth, *x[1:], layer.growth, taps, own.first_tap, own.dilation,
            own.weights, padded_columns, own.scale, own.bias, len(addends), first, first.stride(0),
            second, second.stride(0), scale, y, y.stride(0), layer.columns,
            ROWS=rows, COLUMNS=columns, DEPTH=_DEPTH, num_warps=warps, num_stages=stages,
        )  # fmt: skip

    def fit(self, x: Rows, wanted: Tensor) -> Tensor:
        (segments, _, channels), shares = x.data.shape, triton_whole.SHARES.value
        sums = torch.empty((segments, shares, 2, channels), dtype=torch.float64, device=self.device)
        affine = self.empty(segments, 1, 2 * channels)
        triton_whole.sum_shares[shares, cdiv(channels, 32), segments](
            *_source(x), channels, sums, ROWS=64, CHANNELS=32
        )
        triton_whole.fit[cdiv(channels, 16), segments](
            sums, *x[1:], channels, wanted, wanted.stride(0), affine, CHANNELS=16
        )
        return affine

    def normalize(self, x: Rows, affine: Tensor, epsilon: float) -> Tensor:
        segments, capacity, channels = x.data.shape
        y = self.empty(segments, capacity, channels)
        triton_whole.normalize[capacity, segments](
            *_source(x), channels, affine, affine.stride(0) * (len(affine) > 1), epsilon, y,
            capacity, CHANNELS=next_power_of_2(channels),
        )  # fmt: skip
        return y

    def attend(self, x: Rows, head_width: int) -> Tensor:
        (segments, capacity, _), width = x.data.shape, x.data.shape[2] // 3
        y, queries = self.empty(segments, capacity, width), 16
        triton_whole.attend[cdiv(capacity, queries), width // head_width, segments](
            x.data, capacity, *x[1:], width, y, HEAD=head_width, QUERIES=queries, KEYS=64,
            num_stages=1,
        )  # fmt: skip
        return y

    def recur(self, weight: Tensor, gates: Rows, cells: Tensor, y: Tensor, part: Part) -> None:
        segments, capacity, both = y.shape
        triton_whole.recur[2, segments](
            gates.data, capacity, *gates[1:], weight, y, WIDTH=both // 2, INPUTS=16, num_warps=16
        )


def _source(x: Rows) -> tuple[Any, ...]:
    return x.data, x.data.stride(0), x.data.stride(1), *x[1:]
