"""The whole-segment layers in plain torch, for one segment at a time on any device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..sentence import Floats
from .kernels import ActivatedConv, Kernels, Packed, Part, Rows

_EPSILON = 1e-5


class PlainKernels(Kernels):
    name = "plain torch"
    exact = False
    xp = torch

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device)

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)

    def constant(self, values: Any) -> Tensor:
        return torch.from_numpy(values.copy()).to(self.device)

    def pack(self, layer: ActivatedConv) -> Packed:
        _, depth, columns = layer.weight.shape
        alpha = None if layer.alpha is None else self.constant(layer.alpha)
        weight, bias = self.constant(layer.weight), self.constant(layer.bias)
        own = replace(layer, weight=weight, bias=bias, alpha=alpha)  # type: ignore[arg-type]
        return Packed(depth, columns, layer.growth, layer.weight.size, own)

    def pack_recurrent(self, weight: Floats) -> Tensor:
        return self.constant(weight).flatten(1, 2)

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
        first, stop = (y.shape[1] * n // part.of for n in (part.number, part.number + 1))
        conv, low = layer.own, first + layer.own.first_tap
        high = low + stop - first + (len(conv.weight) - 1) * conv.dilation
        steps = x.data[0, max(low, 0) : max(high, 0)]
        if affine is not None:
            gains, shifts = affine[0].chunk(2, dim=1)
            steps = steps * gains + shifts
        match conv.activation:
            case "leaky_relu":
                steps = F.leaky_relu(steps, conv.slope)
            case "snake":
                steps = steps + torch.sin(conv.alpha * steps) ** 2 / conv.alpha
            case "gelu":
                steps = F.gelu(steps, approximate="tanh")
        steps = F.pad(steps, (0, 0, max(-low, 0), len(conv.weight) * conv.dilation))
        # Not conv1d, which on a GPU rounds its operands to ten bits.
        total = conv.bias.repeat(stop - first, 1)
        for tap, weight in enumerate(conv.weight):
            total.addmm_(steps[tap * conv.dilation :][: len(total)], weight)
        y[0, first:stop] = sum((addend[0, first:stop] for addend in addends), total) * scale

    def fit(self, x: Rows, wanted: Tensor) -> Tensor:
        variance, mean = torch.var_mean(x.data, dim=1, correction=0, keepdim=True)
        deviations, means = wanted.chunk(2, dim=2)
        gains = deviations * torch.rsqrt(variance + _EPSILON)
        return torch.cat([gains, means - mean * gains], dim=2)

    def normalize(self, x: Rows, affine: Tensor, epsilon: float) -> Tensor:
        gains, shifts = affine[0, 0].chunk(2)
        return F.layer_norm(x.data, gains.shape, gains, shifts, epsilon)

    def attend(self, x: Rows, head_width: int) -> Tensor:
        q, k, v = x.data.unflatten(2, (3, -1, head_width)).permute(2, 0, 3, 1, 4)
        attended: Tensor = (q @ k.mT).softmax(dim=3) @ v
        return attended.transpose(1, 2).flatten(2)

    def recur(self, weight: Tensor, gates: Rows, cells: Tensor, y: Tensor, part: Part) -> None:
        rows = y.shape[1]
        given = gates.data[0].view(rows, 2, -1)
        outputs, cell = y[0].view(rows, 2, -1), cells.view(2, -1)
        if not part.number:
            cell.zero_()
        for step in range(rows * part.number // part.of, rows * (part.number + 1) // part.of):
            total = torch.stack([given[step, 0], given[-1 - step, 1]])
            if step:
                before = torch.stack([outputs[step - 1, 0], outputs[-step, 1]])
                total += (weight @ before[:, :, None])[:, :, 0]
            enter, keep, fresh, show = total.chunk(4, dim=1)
            cell.copy_(keep.sigmoid() * cell + enter.sigmoid() * fresh.tanh())
            outputs[step, 0], outputs[-1 - step, 1] = show.sigmoid() * cell.tanh()
