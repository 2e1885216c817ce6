"""Fused twins of ``ops``. They read the plan on the device, so a CUDA graph can hold them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...runtime.transformer.triton_documents import attend
from .packing import Packing


class TritonStepOps:
    """For one pass, whose plan may have padding."""

    def __init__(self, packing: Packing) -> None:
        self._tiles = packing.tiles

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend(q, k, v, self._tiles)

    def predict(self, logits: Tensor, mask: int) -> tuple[Tensor, Tensor]:
        """Float32 logits exist only in registers."""
        codes = logits.new_empty(logits.shape[:-1], dtype=torch.int32)
        confidences = torch.empty_like(codes, dtype=torch.float32)
        frames, codebooks, classes = logits.shape
        _predict[(frames,)](
            *(logits, codes, confidences),
            CODEBOOKS=codebooks,
            CLASSES=classes,
            MASK=mask,
            HEIGHT=triton.next_power_of_2(codebooks),
            WIDTH=triton.next_power_of_2(classes),
            num_warps=8,
        )
        return codes, confidences


@triton.jit
def _predict(
    logits: tl.tensor, codes: tl.tensor, confidences: tl.tensor,
    CODEBOOKS: tl.constexpr, CLASSES: tl.constexpr, MASK: tl.constexpr, HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    cells = tl.program_id(0) * CODEBOOKS + tl.minimum(tl.arange(0, HEIGHT), CODEBOOKS - 1)
    classes = tl.arange(0, WIDTH)[None, :]
    places = logits + cells[:, None] * CLASSES + classes
    rows = tl.load(places, mask=classes < CLASSES, other=float("-inf")).to(tl.float32)
    rows -= tl.max(rows, 1, keep_dims=True)
    best, code = tl.max(tl.where(classes == MASK, float("-inf"), rows), 1, return_indices=True)
    tl.store(codes + cells, code)
    tl.store(confidences + cells, best - tl.log(tl.sum(tl.exp(rows), 1)))
