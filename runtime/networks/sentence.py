"""Layers for text encoders, which read a whole sentence at once and so do not stream.

They map time-major float32 arrays to new ones. These are the plain torch versions;
``cpu/sentence.py`` has their fused twins.
"""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from .layers import Conv

Floats: TypeAlias = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Norm:
    """Layer normalisation, after a depthwise convolution and before a GELU if those are given."""

    gamma: Tensor
    beta: Tensor
    depthwise: Conv | None = None  # its weight is [channels, 1, kernel]
    gelu: bool = False


@dataclass(frozen=True, eq=False)
class Attention:
    """Maps scaled queries, keys and values, side by side, to the attended values.

    Every head shares the embeddings of nearby offsets, both [2 * window + 1, head width].
    """

    relative_keys: Tensor
    relative_values: Tensor


class Function(Protocol):
    def __call__(self, x: Floats, add: Floats | None = None, /) -> Floats:
        """The layer's output, plus ``add`` if given."""


class SentenceLayers(Protocol):
    def conv(self, layer: Conv, *, relu: bool = False) -> Function: ...
    def norm(self, layer: Norm) -> Function: ...
    def attention(self, layer: Attention) -> Function: ...


class PlainSentenceLayers:
    def conv(self, layer: Conv, *, relu: bool = False) -> Function:
        def run(x: Floats, add: Floats | None = None, /) -> Floats:
            y = _convolve(layer, torch.from_numpy(x))
            return _plus(y.relu() if relu else y, add)

        return run

    def norm(self, layer: Norm) -> Function:
        def run(x: Floats, add: Floats | None = None, /) -> Floats:
            y = torch.from_numpy(x)
            if layer.depthwise:
                y = _convolve(layer.depthwise, y)
            y = F.layer_norm(y, y.shape[1:], layer.gamma, layer.beta)
            return _plus(F.gelu(y) if layer.gelu else y, add)

        return run

    def attention(self, layer: Attention) -> Function:
        width = layer.relative_keys.shape[1]

        def run(x: Floats, add: Floats | None = None, /) -> Floats:
            q, k, v = torch.from_numpy(x).view(len(x), 3, -1, width).permute(1, 2, 0, 3)
            return _plus(attend_nearby(layer, q, k, v), add)

        return run


def attend_nearby(
    layer: Attention, q: Tensor, k: Tensor, v: Tensor, first: int = 0, bias: Tensor | None = None
) -> Tensor:
    """Map [heads, steps, width] to [queries, heads * width]. Queries begin at step ``first``."""
    offsets, steps = len(layer.relative_keys), torch.arange(q.shape[1], device=q.device) + first
    # For each query, the key at each offset, and whether there is one.
    near = steps[:, None] + torch.arange(offsets, device=q.device) - offsets // 2
    exists = (near >= 0) & (near < k.shape[1])
    near = near.clamp(0, k.shape[1] - 1).expand(len(q), -1, -1)
    scores = q @ k.mT if bias is None else torch.baddbmm(bias, q, k.mT)
    weights = scores.scatter_add_(2, near, q @ layer.relative_keys.T * exists).softmax(dim=2)
    y = weights @ v + (weights.gather(2, near) * exists) @ layer.relative_values
    return y.transpose(0, 1).flatten(1)


def _convolve(layer: Conv, x: Tensor) -> Tensor:
    groups = x.shape[1] // layer.weight.shape[1]
    return F.conv1d(x.T, layer.weight, layer.bias, 1, "same", layer.dilation, groups).T


def _plus(y: Tensor, add: Floats | None) -> Floats:
    result: Floats = y.contiguous().numpy()
    return result if add is None else result + add
