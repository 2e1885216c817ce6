"""A pre-norm decoder stack over one packed row of tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from ...codecs.device import has_triton
from .config import StackConfig
from .ops import Ops, Store

MAX_POSITIONS = 8192

# (layer, queries, keys, values), each [tokens, its heads, head_dim] -> [tokens, heads, head_dim]
Attend: TypeAlias = Callable[[int, Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, slots=True)
class Layer:
    attention_gain: Tensor
    qkv: Tensor
    out: Tensor
    mlp_gain: Tensor
    gate_up: Tensor
    down: Tensor
    head_gains: Tensor | None = None  # Qwen3's query and key norms, end to end


class Stack:
    """Holds weights alone. Which tokens see each other is up to the caller's attention."""

    def __init__(self, config: StackConfig, layers: Sequence[Layer], final_gain: Tensor) -> None:
        self.config = config
        self.layers = layers
        self.final_gain = final_gain
        self.ops = Ops(config)
        if has_triton(final_gain.device):
            from .triton_ops import TritonOps

            self.ops = TritonOps(config)
        self._turns = config.rope.table(MAX_POSITIONS, config.head_dim).to(final_gain)

    def __call__(
        self, x: Tensor, positions: Tensor, attend: Attend, store: Store | None = None
    ) -> Tensor:
        """Map [tokens, hidden] to normed hidden states, without waiting for the device."""
        ops, config = self.ops, self.config
        turns = self._turns.index_select(0, positions)
        gains = [*(layer.attention_gain for layer in self.layers), self.final_gain]
        residual, x = x.clone(), ops.norm(x, gains[0])
        for index, layer in enumerate(self.layers):
            qkv = ops.linear(x, layer.qkv).view(len(x), -1, config.head_dim)
            ops.rotate(
                qkv, layer.head_gains, turns, store and Store(store.cache[index], store.rows)
            )
            q, k, v = torch.split(qkv, [config.heads, config.kv_heads, config.kv_heads], dim=1)
            mixed = attend(index, q, k, v).flatten(1).contiguous()
            x = ops.project(mixed, layer.out, residual, layer.mlp_gain)
            x = ops.project(ops.gated(x, layer.gate_up), layer.down, residual, gains[index + 1])
        return x
