"""Higgs's step: a token is the sum of a row's embeddings, and each codebook has its own head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.devices.placement import Placement
from ...runtime.devices.transfers import upload_into
from ...runtime.transformer.embeddings import Embeddings
from ...runtime.transformer.stack import Stack
from ...runtime.transformer.stack_runner import FED_BACK, StackRunner
from .generation import LONGEST_BLOCK, HiggsGeneration
from .rows import Ints, Rules


@dataclass(frozen=True, slots=True)
class HiggsNetwork:
    stacks: Sequence[Stack]  # one for every token, or one for text and one for audio
    embeddings: Embeddings
    head: Tensor  # [codebooks * classes, hidden]


def join_embeddings(audio: Tensor, text: Tensor, placement: Placement) -> Embeddings:
    """Join both vocabularies as ``Rules.text_tokens`` numbers them."""
    return Embeddings([audio, torch.zeros_like(audio[:1]), text], placement)


class HiggsRunner(StackRunner[HiggsGeneration]):
    """The device keeps each slot's last ``codebooks`` rows. An output is a row and its frame."""

    def __init__(self, network: HiggsNetwork, rules: Rules, cache_bytes: int | None) -> None:
        books = rules.codebooks
        super().__init__(network.stacks, books, (books, books), cache_bytes)
        self.network, self.rules = network, rules
        self.output, self.delay = np.dtype((np.int64, (2, books))), books - 1
        self.max_block = max(LONGEST_BLOCK, books)
        self._settings = torch.zeros(self.pages, 3, device=self.device)
        self._recent = torch.zeros(self.pages, books, books, dtype=torch.int32, device=self.device)
        self._offsets = torch.arange(books, device=self.device) * rules.classes

    def allocate(self, request: HiggsGeneration) -> None:
        super().allocate(request)
        upload_into(self._settings[request.slot], np.array(request.settings, np.float32))
        upload_into(self._recent[request.slot], request.recent.astype(np.int32))

    def prompt(self, request: HiggsGeneration, stack: int, tokens: slice) -> Ints:
        ids = request.tokens[tokens]
        if len(self.stacks) == 1:
            return ids
        return ids[np.logical_and.accumulate((ids[:, 0] < self.rules.classes) == bool(stack))]

    def embed(self, ids: Tensor, slots: Tensor) -> Tensor:
        newest = self._recent[slots, -1].clamp(min=0) + self._offsets
        return self.network.embeddings(ids.where(ids != FED_BACK, newest))

    def sample(self, x: Tensor, slots: Tensor, numbers: Tensor, keys: Tensor, out: Tensor) -> None:
        logits, recent = self.stacks[-1].ops.linear(x, self.network.head), self._recent[slots]
        logits = logits.view(len(slots), self.rules.codebooks, -1)
        rows = self.rules.sample(logits, self._settings[slots], keys, numbers, recent)
        out[:, :-1], out[:, -1] = recent[:, 1:], rows
        self._recent[slots] = out

    def interpret(self, sampled: NDArray[Any], numbers: NDArray[Any]) -> tuple[Ints, Ints]:
        frames, signs = self.rules.interpret(sampled, numbers)
        return np.stack([sampled[:, -1], frames], axis=1), signs
