"""The steps of a post-norm layer in plain torch. ``triton_post_norm`` has their fused twins."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .ops import Products, Store
from .post_norm import Affine, PostNormConfig
from .quantization import Matrix


class Linear(NamedTuple):
    weight: Matrix
    bias: Tensor


class PostNormOps(Products):
    def __init__(self, config: PostNormConfig, dtype: torch.dtype) -> None:
        self.config, self.dtype = config, dtype

    def split(self, x: Matrix, qkv: Linear, store: Store) -> Tensor:
        """Store the keys and values, and return the queries as [tokens, heads, head_dim]."""
        heads = self.config.heads
        parts = self.linear(x, *qkv).view(len(store.rows), 3 * heads, -1)
        store.cache.flatten(0, 1)[:, store.rows] = parts[:, heads:].transpose(0, 1)
        return parts[:, :heads]

    def expand(self, x: Matrix, up: Linear) -> Matrix:
        inner = self.linear(x, *up)
        return F.gelu(inner) if self.config.activation == "gelu" else inner.relu()

    def project(self, x: Matrix, linear: Linear, residual: Tensor, norm: Affine) -> Matrix:
        """Replace ``residual`` by the norm of its sum with a projection, and return that."""
        total = residual + self.linear(x, *linear)
        return residual.copy_(F.layer_norm(total, total.shape[1:], *norm, self.config.epsilon))
