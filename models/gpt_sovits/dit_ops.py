"""The DiT's steps between its products, in plain torch. ``triton_dit`` has their fused twins."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.transformer.documents import attend, lengths_of

EPSILON = 1e-6


class Grouped(NamedTuple):
    """A grouped convolution."""

    weight: Tensor  # [groups, taps, inputs of a group, outputs of a group]
    bias: Tensor


class Update(NamedTuple):
    """What a block has yet to add to the hidden states."""

    values: Tensor  # [frames, width]
    gate: Tensor  # [documents, width]


class DitOps:
    """For one pass, in which documents lie end to end and none sees another's frames."""

    def __init__(self, places: Tensor, tiles: Tensor) -> None:
        """``places`` is [frames, 2]: each frame's document, and its position in that."""
        self._places, self._tiles = places, tiles

    def convolve(self, x: Tensor, layer: Grouped) -> Tensor:
        """With Mish after it."""
        weight = layer.weight.permute(0, 3, 2, 1).flatten(0, 1)
        parts = [
            F.conv1d(part.T, weight, layer.bias, padding="same", groups=len(layer.weight)).T
            for part in x.split_with_sizes(lengths_of(self._tiles))
        ]
        return F.mish(torch.cat(parts))

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return F.linear(x, weight, bias)

    def expand(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """With GELU after it."""
        return F.gelu(F.linear(x, weight, bias), approximate="tanh")

    def add(self, hidden: Tensor, update: Update) -> Tensor:
        return hidden.addcmul_(update.values, update.gate[self._places[:, 0]])

    def modulate(
        self, hidden: Tensor, update: Update | None, shift: Tensor, scale: Tensor
    ) -> Tensor:
        """Add the update in place, and return the adaptive norm of the sum."""
        owners = self._places[:, 0]
        hidden = self.add(hidden, update) if update else hidden
        normed = F.layer_norm(hidden, hidden.shape[1:], eps=EPSILON)
        return torch.addcmul(shift[owners], normed, 1 + scale[owners]).to(shift.dtype)

    def attend(self, qkv: Tensor, turns: Tensor) -> Tensor:
        """``qkv`` is [frames, 3, heads, head_dim], and ``turns`` [positions, head_dim / 2, 2].

        Only the first head is turned, in adjacent pairs.
        """
        pairs = qkv[:, :2, 0].view(len(qkv), 2, -1, 2)
        (even, odd), (cos, sin) = pairs.unbind(3), turns[self._places[:, 1], None].unbind(3)
        pairs.copy_(torch.stack([even * cos - odd * sin, odd * cos + even * sin], dim=3))
        q, k, v = qkv.unbind(1)
        return attend(q, k, v, lengths_of(self._tiles))
