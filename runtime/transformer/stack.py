"""A pre-norm decoder stack over one packed row of tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from ..kernels.choice import has_triton
from .config import StackConfig
from .ops import Ops, Store
from .quantization import Matrix

MAX_POSITIONS = 8192

# (layer, queries, keys, values), each [tokens, its heads, head_dim] -> [tokens, heads, head_dim]
Attend: TypeAlias = Callable[[int, Tensor, Tensor, Tensor], Tensor]
# The same from all three side by side, before their norms and rotation.
Mix: TypeAlias = Callable[[int, Tensor], Tensor]


@dataclass(frozen=True, slots=True)
class Layer:
    attention_gain: Tensor
    qkv: Matrix
    out: Matrix
    mlp_gain: Tensor
    gate_up: Matrix
    down: Matrix
    head_gains: Tensor | None = None  # Qwen3's query and key norms, end to end


class Stack:
    """Holds weights alone. Which tokens see each other is up to the caller's attention."""

    def __init__(self, config: StackConfig, layers: Sequence[Layer], final_gain: Tensor) -> None:
        self.config = config
        self.layers = layers
        self.final_gain = final_gain
        self.ops = Ops(config, final_gain.dtype)
        if has_triton(final_gain.device):
            from .triton_ops import TritonOps

            self.ops = TritonOps(config, final_gain.dtype)
        self.turns = config.rope.table(MAX_POSITIONS, config.head_dim).to(final_gain)

    def __call__(
        self, x: Tensor, positions: Tensor, attend: Attend, store: Store | None = None
    ) -> Tensor:
        """Map [tokens, hidden] to normed hidden states, without waiting for the device."""
        config, turns = self.config, self.turns.index_select(0, positions)

        def mix(index: int, qkv: Tensor) -> Tensor:
            kept = store and Store(store.cache[index], store.rows)
            self.ops.rotate(qkv, self.layers[index].head_gains, turns, kept)
            heads = [config.heads, config.kv_heads, config.kv_heads]
            return attend(index, *torch.split(qkv, heads, dim=1))

        return self.run(x.clone(), self.ops.norm(x, self.layers[0].attention_gain), mix)

    def run(self, residual: Tensor, normed: Matrix, mix: Mix) -> Tensor:
        """The layers alone, for a caller that fuses the first norm or the rotation into its own.

        ``residual`` is the input, and is written over. ``normed`` is the first layer's norm of it.
        """
        ops = self.ops
        gains = [*(layer.attention_gain for layer in self.layers[1:]), self.final_gain]
        for index, layer in enumerate(self.layers):
            qkv = ops.linear(normed, layer.qkv).view(len(residual), -1, self.config.head_dim)
            mixed = mix(index, qkv).flatten(1).contiguous()
            normed = ops.project(mixed, layer.out, residual, layer.mlp_gain)
            inner = ops.gated(normed, layer.gate_up)
            normed = ops.project(inner, layer.down, residual, gains[index])
        return normed if isinstance(normed, Tensor) else ops.norm(residual, self.final_gain)
