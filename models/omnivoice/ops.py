"""Attention and scoring in plain torch. ``triton_ops`` has their fused twins."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .packing import Packing


class StepOps:
    """For one pass, whose plan has no padding."""

    def __init__(self, packing: Packing, codebooks: int) -> None:
        starts, firsts, stops = packing.tiles.T
        self._documents = (stops - firsts)[starts == firsts].tolist()
        cells = packing.owners.bincount()[1:].flip(0)
        self._canvases = (cells // codebooks).tolist()

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Bidirectional inside a document, and nothing across."""
        parts = (x[None].transpose(1, 2).split_with_sizes(self._documents, 2) for x in (q, k, v))
        mixed = [
            F.scaled_dot_product_attention(queries, keys, values, enable_gqa=True)[0].transpose(
                0, 1
            )
            for queries, keys, values in zip(*parts, strict=True)
        ]
        return torch.cat(mixed)

    def predict(self, logits: Tensor, mask: int) -> tuple[Tensor, Tensor]:
        """Each cell's likeliest code and its log-probability, in float32 a canvas at a time."""
        best = []
        for canvas in logits.split_with_sizes(self._canvases):
            chances = canvas.log_softmax(dim=-1, dtype=torch.float32)
            chances[..., mask] = -torch.inf
            best.append(chances.max(dim=-1))
        return torch.cat([b.indices for b in best]).int(), torch.cat([b.values for b in best])
