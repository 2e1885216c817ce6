"""The steps between the code predictor's products. ``triton_predictor`` has their fused twins."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.transformer.sampler import sample
from ...runtime.transformer.stack import Stack


class Choice(NamedTuple):
    """One codebook's choice, for every row."""

    logits: Tensor  # [rows, classes]
    settings: Tensor  # float32 [rows, 3], as ``sample`` takes them
    keys: Tensor  # [rows]
    # What is added to the keys, so that no two codes of a segment have the same noise.
    salt: int
    out: Tensor  # [rows]: a column of the frames


class PredictorOps:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack

    def choose(self, choice: Choice, table: Tensor | None) -> tuple[Tensor, Tensor] | None:
        """Sample the codes. Return their rows of ``table``, and the first layer's norm of those."""
        codes = sample(choice.logits[:, None], choice.settings, choice.keys + choice.salt)[:, 0]
        choice.out.copy_(codes)
        if table is None:
            return None
        x = table[codes.clamp(min=0)]
        return x, self.stack.ops.norm(x, self.stack.layers[0].attention_gain)

    def attend(self, cache: Tensor, position: int, layer: int, qkv: Tensor) -> Tensor:
        """A ``Mix`` for every row's token at ``position``, and then for each row's next, if any.

        ``cache`` is [layers, rows, 2 kv_heads, positions, head_dim].
        """
        stack, cache, mixed = self.stack, cache[layer], []
        heads = stack.config.heads
        for at, tokens in enumerate(torch.split(qkv, len(cache)), start=position):
            stack.ops.rotate(tokens, stack.layers[layer].head_gains, stack.turns[at, None], None)
            cache[:, :, at] = tokens[:, heads:]
            parts = tokens[:, :heads, None], *cache[:, :, : at + 1].chunk(2, dim=1)
            # On a CPU each row is computed by itself, so that it has the same bits in any batch.
            batch = 1 if qkv.is_cpu else len(cache)
            for q, k, v in zip(*(torch.split(part, batch) for part in parts), strict=True):
                mixed.append(F.scaled_dot_product_attention(q, k, v, enable_gqa=True))
        return torch.cat(mixed)
