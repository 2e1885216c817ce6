"""The weights, and one unmasking step of a packed row."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from torch import Tensor

from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.placement import Placement
from ...runtime.kernels.choice import has_triton
from ...runtime.transformer.config import StackConfig
from ...runtime.transformer.embeddings import Embeddings
from ...runtime.transformer.loading import StackLayout, join
from .ops import StepOps
from .packing import Packing

if TYPE_CHECKING:
    from .triton_ops import TritonStepOps

_AUDIO, _TEXT, _HEADS = "audio_embeddings.weight", "llm.embed_tokens.weight", "audio_heads.weight"


class NetworkConfig(BaseModel):
    """The checkpoint's ``config.json``. A codebook's classes are the codec's codes and the mask."""

    stack: StackConfig = Field(alias="llm_config")
    codebooks: PositiveInt = Field(8, alias="num_audio_codebook")
    classes: PositiveInt = Field(1025, alias="audio_vocab_size")
    mask: NonNegativeInt = Field(1024, alias="audio_mask_id")

    @property
    def layout(self) -> StackLayout:
        return StackLayout(self.stack, "llm.", head_norms=True)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor that is read from the checkpoint."""
        audio = (self.codebooks * self.classes, self.stack.hidden_size)
        text = (self.stack.vocab_size, self.stack.hidden_size)
        return {_AUDIO: audio, _TEXT: text, _HEADS: audio} | self.layout.shapes()


class Network:
    """A token names one row of the embedding table for each codebook, and its input is their sum.

    The table holds the audio rows, then the text rows, then a zero row that fills out text tokens.
    """

    def __init__(self, weights: Weights, config: NetworkConfig, placement: Placement) -> None:
        weights.check(config.shapes())
        self.config = config
        self.device = placement.device
        self.fused = has_triton(self.device)
        blank = torch.zeros(1, config.stack.hidden_size)
        self._embeddings = Embeddings([weights[_AUDIO], weights[_TEXT], blank], placement)
        self._heads = join(weights, [_HEADS], placement)
        self._stack = config.layout.load(weights, placement)
        self._offsets = torch.arange(config.codebooks, dtype=torch.int32) * config.classes
        self._device_offsets = self._offsets.to(self.device)

    def text_rows(self, tokens: NDArray[np.int32]) -> Tensor:
        config, blank = self.config, len(self._embeddings.table) - 1
        rows = torch.full((len(tokens), config.codebooks), blank, dtype=torch.int32)
        rows[:, 0] = torch.tensor(tokens) + config.codebooks * config.classes
        return rows

    def audio_rows(self, codes: Tensor) -> Tensor:
        return codes.int() + self._offsets

    def masked_rows(self, frames: int) -> Tensor:
        return (self._offsets + self.config.mask).repeat(frames, 1)

    def codes(self, rows: Tensor) -> Tensor:
        return (rows - self._offsets).long()

    def logits(self, row: Tensor, packing: Packing) -> Tensor:
        """The guided logits of the frames being filled in: [frames, codebooks, classes]."""
        x = self._embeddings(row)
        hidden = self._stack(x, packing.positions, self._ops(packing).attend)
        prompted, alone = (
            hidden.index_select(0, at).float() for at in (packing.prompted, packing.alone)
        )
        # The heads are linear and a softmax ignores a shift, so guiding the hidden states equals
        # guiding the log-probabilities, with one product in place of two.
        guided = prompted + packing.guidance[:, None] * (prompted - alone)
        logits = self._stack.ops.linear(guided.to(x.dtype), self._heads)
        return logits.view(len(guided), -1, self.config.classes)

    def step(self, row: Tensor, packing: Packing) -> Tensor:
        """Reveal each canvas's best cells, and return the rows of all their frames."""
        mask, offsets = self.config.mask, self._device_offsets
        codes, confidences = self._ops(packing).predict(self.logits(row, packing), mask)
        cells = row.index_select(0, packing.prompted)
        # A cell whose logits overflowed stays masked: that fails its stream and plays no noise.
        eligible = (cells == offsets + mask) & (confidences > -torch.inf)
        scores = torch.where(eligible, confidences + packing.bias.view_as(cells), -torch.inf)
        # Two sorts rank every canvas at once, in shapes that do not depend on the canvases.
        order = scores.flatten().argsort(descending=True, stable=True)
        order = order[packing.owners[order].argsort(descending=True, stable=True)]
        due = torch.empty_like(packing.due).scatter_(0, order, packing.due).view_as(cells)
        return torch.where(due.logical_and(eligible), codes + offsets, cells)

    def _ops(self, packing: Packing) -> "StepOps | TritonStepOps":
        if not self.fused:
            return StepOps(packing, self.config.codebooks)
        from .triton_ops import TritonStepOps

        return TritonStepOps(packing)
