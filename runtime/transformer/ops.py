"""The steps of a layer in plain torch. ``triton_ops`` has their fused twins."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .config import StackConfig
from .products import product
from .quantization import Matrix, Quantized, multiply, quantize


class Store(NamedTuple):
    """Where a pass leaves its keys and values."""

    cache: Tensor  # [layers, 2, kv_heads, rows, head_dim]; one layer's slice inside ``Ops``
    rows: Tensor  # [tokens]: each token's row of the cache


class Products:
    """Activations are contiguous [tokens, features]; weights are [outputs, inputs].

    A product with 8-bit weights rounds its input to 8 bits too. A step may hand its output on
    already rounded, where only such a product can follow.
    """

    dtype: torch.dtype

    def linear(self, x: Matrix, weight: Matrix, bias: Tensor | None = None) -> Tensor:
        if isinstance(weight, Quantized):
            y = multiply(self.narrow(x, weight), weight).to(self.dtype)
        else:
            assert isinstance(x, Tensor)
            y = product(x, weight)
        return y if bias is None else y + bias

    def narrow(self, x: Matrix, like: Quantized) -> Quantized:
        return x if isinstance(x, Quantized) else quantize(x, like.values.dtype)


class Ops(Products):
    def __init__(self, config: StackConfig, dtype: torch.dtype) -> None:
        self.config, self.dtype = config, dtype

    def norm(self, x: Tensor, gain: Tensor) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], gain, self.config.eps)

    def gated(self, x: Matrix, gate_up: Matrix) -> Matrix:
        """The first half of a SwiGLU block. Each gate's row is followed by the one it gates."""
        both = self.linear(x, gate_up)
        wide = both.to(torch.promote_types(both.dtype, torch.float32))
        gate, up = wide[:, 0::2], wide[:, 1::2]
        # On a CPU, torch's own SiLU rounds the numbers that do not fill a vector in another way.
        return (gate / (1 + (-gate).exp()) * up).to(both.dtype)

    def project(self, x: Matrix, weight: Matrix, residual: Tensor, gain: Tensor) -> Matrix:
        """Add a projection of ``x`` to ``residual`` in place, and return the sum's norm."""
        return self.norm(residual.add_(self.linear(x, weight)), gain)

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
