"""Runs a network straight from a checkpoint's tensors, with no modules."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True, slots=True)
class Layers:
    """The tensors under one prefix, applied by name. A layer has a bias if one was loaded."""

    tensors: Mapping[str, Tensor]
    prefix: str = ""

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def under(self, name: str) -> "Layers":
        return Layers(self.tensors, f"{self.prefix}{name}.")

    def pair(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self[f"{name}.weight"], self.tensors.get(f"{self.prefix}{name}.bias")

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
