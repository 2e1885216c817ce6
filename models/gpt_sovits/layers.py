"""The layers that SoVITS's parts share, on [frames, channels].

``real`` is [frames, 1]: one for a frame, and zero for the padding that a CUDA graph adds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.work import Work


@dataclass(frozen=True, slots=True)
class Loader:
    """Puts a module's tensors where they will be used."""

    weights: Weights
    device: torch.device
    dtype: torch.dtype

    def __getitem__(self, name: str) -> Tensor:
        return self.weights[name].to(self.device, self.dtype)

    def under(self, prefix: str) -> Self:
        return type(self)(self.weights.under(prefix), self.device, self.dtype)

    def zeros(self, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        return torch.zeros(shape, dtype=dtype or self.dtype, device=self.device)


class Conv:
    """A linear layer, or a convolution that keeps the length. Several modules lie side by side."""

    def __init__(self, loader: Loader, *modules: str) -> None:
        weight = torch.cat([loader[f"{module}.weight"] for module in modules])
        weight = weight.view(*weight.shape[:2], -1)
        self.outputs, self.inputs, taps = weight.shape
        self.reach = taps // 2
        self.weight = weight.mT.flatten(1).contiguous()
        self.bias = torch.cat([loader[f"{module}.bias"] for module in modules])

    def __call__(self, x: Tensor) -> Tensor:
        if self.reach:
            padded = F.pad(x, (0, 0, self.reach, self.reach))
            x = padded.flatten().unfold(0, self.weight.shape[1], self.inputs)
        return F.linear(x, self.weight, self.bias)


class WaveNet:
    def __init__(self, loader: Loader) -> None:
        layers = range(loader.weights.depth("in_layers.{}.bias"))
        self._styling = Conv(loader, "cond_layer")
        self._gates = [Conv(loader, f"in_layers.{n}") for n in layers]
        self._mixes = [Conv(loader, f"res_skip_layers.{n}") for n in layers]
        self.reach = sum(gate.reach for gate in self._gates)
        self.style_width = self._styling.inputs

    def __call__(self, x: Tensor, real: Tensor, style: Tensor) -> Work[Tensor]:
        width, total = x.shape[1], torch.zeros_like(x)
        biases = self._styling(style).view(len(self._gates), -1)
        for gate, mix, bias in zip(self._gates, self._mixes, biases, strict=True):
            signal, opening = (gate(x * real) + bias).chunk(2, dim=1)
            mixed = mix(signal.tanh() * opening.sigmoid())
            total += mixed[:, -width:]
            if mix.outputs > width:
                x = x + mixed[:, :width]
            yield
        return total


def windows(frames: int, size: int, reach: int) -> Iterator[tuple[slice, slice]]:
    """For each piece of a convolution's work: what it reads, and what of that it keeps."""
    for first in range(0, frames, size):
        start, stop = max(first - reach, 0), min(first + size, frames)
        yield slice(start, min(stop + reach, frames)), slice(first - start, stop - start)
