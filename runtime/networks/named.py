"""Runs a network straight from a checkpoint's tensors, with no modules."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..checkpoints.weights import Weights


@dataclass(frozen=True, slots=True)
class Layers:
    """A checkpoint's tensors, each put on the device when it is asked for by name.

    A network that runs often keeps those that it takes. One that runs once a clip applies them by
    name, and so holds no memory between clips.
    """

    weights: Weights
    device: torch.device
    dtype: torch.dtype = torch.float32

    def __getitem__(self, name: str) -> Tensor:
        return self.weights[name].to(self.device, self.dtype)

    def __contains__(self, name: str) -> bool:
        return name in self.weights

    def under(self, name: str) -> "Layers":
        return replace(self, weights=self.weights.under(f"{name}."))

    def zeros(self, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        return torch.zeros(shape, dtype=dtype or self.dtype, device=self.device)

    def pair(self, name: str) -> tuple[Tensor, Tensor | None]:
        has_bias = f"{name}.bias" in self
        return self[f"{name}.weight"], self[f"{name}.bias"] if has_bias else None

    def linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, *self.pair(name))

    def norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self.pair(name))

    def conv(self, name: str, x: Tensor, dilation: int = 1) -> Tensor:
        """A convolution that keeps the length."""
        return F.conv1d(x, *self.pair(name), padding="same", dilation=dilation)


def layer_shapes(name: str, *shape: int) -> dict[str, tuple[int, ...]]:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def nearest(entries: Tensor, x: Tensor) -> Tensor:
    """For each row of ``x``, the number of the nearest entry of a codebook."""
    distances = x.square().sum(1, keepdim=True) - 2 * x @ entries.T + entries.square().sum(1)
    return distances.argmin(dim=1)
