"""The layers that SoVITS's parts share, on [frames, channels].

``real`` is [frames, 1]: one for a frame, and zero for the padding that a CUDA graph adds.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.devices.work import Work
from ...runtime.networks.named import Layers


class Conv:
    """A linear layer, or a convolution that keeps the length. Several modules lie side by side."""

    def __init__(self, layers: Layers, *modules: str) -> None:
        weight = torch.cat([layers[f"{module}.weight"] for module in modules])
        weight = weight.view(*weight.shape[:2], -1)
        self.outputs, self.inputs, taps = weight.shape
        self.reach = taps // 2
        self.weight = weight.mT.flatten(1).contiguous()
        self.bias = torch.cat([layers[f"{module}.bias"] for module in modules])

    def __call__(self, x: Tensor) -> Tensor:
        if self.reach:
            padded = F.pad(x, (0, 0, self.reach, self.reach))
            x = padded.flatten().unfold(0, self.weight.shape[1], self.inputs)
        return F.linear(x, self.weight, self.bias)


class WaveNet:
    def __init__(self, layers: Layers) -> None:
        depths = range(layers.weights.depth("in_layers.{}.bias"))
        self._styling = Conv(layers, "cond_layer")
        self._gates = [Conv(layers, f"in_layers.{n}") for n in depths]
        self._mixes = [Conv(layers, f"res_skip_layers.{n}") for n in depths]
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
