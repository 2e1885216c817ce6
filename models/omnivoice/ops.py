"""Attention and scoring in plain torch. ``triton_ops`` has their fused twins."""

import torch
from torch import Tensor

from ...runtime.transformer.documents import attend, lengths_of
from .packing import Packing


class StepOps:
    """For one pass, whose plan has no padding."""

    def __init__(self, packing: Packing, codebooks: int) -> None:
        self._documents = lengths_of(packing.tiles)
        cells = packing.owners.bincount()[1:].flip(0)
        self._canvases = (cells // codebooks).tolist()

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend(q, k, v, self._documents)

    def predict(self, logits: Tensor, mask: int) -> tuple[Tensor, Tensor]:
        """Each cell's likeliest code and its log-probability, in float32 a canvas at a time."""
        best = []
        for canvas in logits.split_with_sizes(self._canvases):
            chances = canvas.log_softmax(dim=-1, dtype=torch.float32)
            chances[..., mask] = -torch.inf
            best.append(chances.max(dim=-1))
        return torch.cat([b.indices for b in best]).int(), torch.cat([b.values for b in best])
