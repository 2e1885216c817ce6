"""The layers of ``sentence.py`` in plain torch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .layers import Conv, Floats
from .sentence import Attention, Function, Norm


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
            y = F.layer_norm(
                y, y.shape[1:], torch.as_tensor(layer.gamma), torch.as_tensor(layer.beta)
            )
            return _plus(F.gelu(y) if layer.gelu else y, add)

        return run

    def attention(self, layer: Attention) -> Function:
        relative = torch.as_tensor(layer.relative_keys), torch.as_tensor(layer.relative_values)
        width = layer.relative_keys.shape[1]

        def run(x: Floats, add: Floats | None = None, /) -> Floats:
            q, k, v = torch.from_numpy(x).view(len(x), 3, -1, width).permute(1, 2, 0, 3)
            return _plus(attend_nearby(relative, q, k, v), add)

        return run


def attend_nearby(
    relative: tuple[Tensor, Tensor],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    first: int = 0,
    bias: Tensor | None = None,
) -> Tensor:
    """Map [heads, steps, width] to [queries, heads * width]. Queries begin at step ``first``.

    ``relative`` is the keys and values of an ``Attention``.
    """
    relative_keys, relative_values = relative
    offsets, steps = len(relative_keys), torch.arange(q.shape[1], device=q.device) + first
    # For each query, the key at each offset, and whether there is one.
    near = steps[:, None] + torch.arange(offsets, device=q.device) - offsets // 2
    exists = (near >= 0) & (near < k.shape[1])
    near = near.clamp(0, k.shape[1] - 1).expand(len(q), -1, -1)
    scores = q @ k.mT if bias is None else torch.baddbmm(bias, q, k.mT)
    weights = scores.scatter_add_(2, near, q @ relative_keys.T * exists).softmax(dim=2)
    y = weights @ v + (weights.gather(2, near) * exists) @ relative_values
    return y.transpose(0, 1).flatten(1)


def _convolve(layer: Conv, x: Tensor) -> Tensor:
    groups = x.shape[1] // layer.weight.shape[1]
    bias = None if layer.bias is None else torch.as_tensor(layer.bias)
    return F.conv1d(x.T, torch.as_tensor(layer.weight), bias, 1, "same", layer.dilation, groups).T


def _plus(y: Tensor, add: Floats | None) -> Floats:
    result: Floats = y.contiguous().numpy()
    return result if add is None else result + add
