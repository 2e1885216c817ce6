"""The steps of a layer in plain torch. ``triton_ops`` has their fused twins."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .config import StackConfig


class Store(NamedTuple):
    """Where a pass leaves its keys and values."""

    cache: Tensor  # [layers, 2, kv_heads, rows, head_dim]; one layer's slice inside ``Ops``
    rows: Tensor  # [tokens]: each token's row of the cache


class Ops:
    """Activations are contiguous [tokens, features]; weights are [outputs, inputs]."""

    def __init__(self, config: StackConfig) -> None:
        self.config = config

    def linear(self, x: Tensor, weight: Tensor) -> Tensor:
        return F.linear(x, weight)

    def norm(self, x: Tensor, gain: Tensor) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], gain, self.config.eps)

    def gated(self, x: Tensor, gate_up: Tensor) -> Tensor:
        """The first half of a SwiGLU block."""
        gate, up = F.linear(x, gate_up).chunk(2, dim=1)
        return F.silu(gate) * up

    def project(self, x: Tensor, weight: Tensor, residual: Tensor, gain: Tensor) -> Tensor:
        """Add a projection of ``x`` to ``residual`` in place, and return the sum's norm."""
        return self.norm(residual.add_(F.linear(x, weight)), gain)

    def rotate(self, qkv: Tensor, gains: Tensor | None, turns: Tensor, store: Store | None) -> None:
        """Norm and rotate queries and keys in place, then store keys and values.

        ``qkv`` is [tokens, heads + 2 kv_heads, head_dim], ``gains`` is [2 head_dim] and
        ``turns`` holds each token's row of the rotary table.
        """
        heads, kv_heads = self.config.heads, self.config.kv_heads
        cos, sin = turns[:, None].chunk(2, dim=2)
        for index, part in enumerate([qkv[:, :heads], qkv[:, heads : heads + kv_heads]]):
            low, high = (part if gains is None else self.norm(part, gains.chunk(2)[index])).chunk(
                2, dim=2
            )
            part.copy_(torch.cat([low * cos - high * sin, high * cos + low * sin], dim=2))
        if store is not None:
            store.cache.flatten(0, 1)[:, store.rows] = qkv[:, heads:].transpose(0, 1)
