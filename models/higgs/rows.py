"""The delay pattern: frame ``f`` is codebook ``c`` of row ``f + c``."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.transformer.sampler import sample
from ...runtime.transformer.sampler_constants import FAILED

Ints: TypeAlias = NDArray[np.int64]


class Sign:
    """What a row means for its stream, as bits. Most rows have none."""

    OPENS_ENDING = 1  # no frame starts in this row or later
    LAST = 2
    NO_ROW = 4  # it is no part of the audio
    FAILED = 8
    MARKED = 16  # the frame that it completes has a marker in place of a code


@dataclass(frozen=True)
class Rules(ABC):
    """How one version opens, samples and ends its rows. The last two classes are no codes."""

    codebooks: int
    classes: int

    @property
    def begin(self) -> int:
        return self.classes - 2

    @property
    def end(self) -> int:
        return self.classes - 1

    def delay(self, frames: Ints) -> Ints:
        """Map [frames, codebooks] to [frames + codebooks - 1, codebooks]."""
        rows = np.full((len(frames) + self.codebooks - 1, self.codebooks), self.end)
        for codebook in range(self.codebooks):
            rows[:codebook, codebook] = self.begin
            rows[codebook : codebook + len(frames), codebook] = frames[:, codebook]
        return rows

    def audio_tokens(self, rows: Ints) -> Ints:
        """A token is one embedding id a codebook, to be summed. Audio's ids come first."""
        return rows + self.classes * np.arange(self.codebooks)

    def text_tokens(self, ids: Sequence[int]) -> Ints:
        """After audio's ids comes a row of zeros, and then the text vocabulary."""
        blank = self.codebooks * self.classes
        tokens = np.full((len(ids), self.codebooks), blank)
        tokens[:, 0] = np.array(ids, np.int64) + (blank + 1)
        return tokens

    def sample(
        self, logits: Tensor, settings: Tensor, keys: Tensor, numbers: Tensor, recent: Tensor
    ) -> Tensor:
        """Each stream's row ``numbers``, after its ``recent`` [streams, codebooks rows, _]."""
        books = torch.arange(self.codebooks, device=logits.device)
        rows = self._sample(logits, settings, keys, recent)
        return rows.masked_fill(books > numbers[:, None], self.begin)

    def interpret(self, recent: Ints, numbers: Ints) -> tuple[Ints, Ints]:
        """The playable frame that each stream's newest row completes, and its ``Sign`` bits."""
        frames = recent.diagonal(axis1=1, axis2=2)
        signs = self._read_endings(recent, numbers)
        signs |= ((frames >= self.begin).any(1) & (numbers >= self.codebooks - 1)) * Sign.MARKED
        return self.playable(frames), np.where((recent[:, -1] == FAILED).any(1), Sign.FAILED, signs)

    def _sample(self, logits: Tensor, settings: Tensor, keys: Tensor, recent: Tensor) -> Tensor:
        return sample(logits, settings, keys)

    @abstractmethod
    def playable(self, frames: Ints) -> Ints:
        """A copy for the codec, with a code in place of each marker."""

    @abstractmethod
    def _read_endings(self, recent: Ints, numbers: Ints) -> Ints:
        """The ``Sign`` bits by which rows end the audio."""
