"""A post-norm stack, as BERT's is: biases, layer norms, and no positions of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from ..devices.work import Work
from .pages import Pages, pages_for


class Affine(NamedTuple):
    """Of a matrix or of a norm."""

    weight: Tensor
    bias: Tensor


class PostNormLayer(NamedTuple):
    qkv: Affine
    out: Affine
    attention_norm: Affine
    up: Affine
    down: Affine
    mlp_norm: Affine


@dataclass(frozen=True, slots=True, kw_only=True)
class PostNormConfig:
    layers: int
    width: int
    heads: int
    activation: Literal["relu", "gelu"]
    epsilon: float
    # The most tokens of one sequence, and of all that are in the cache together.
    longest: int
    cache_tokens: int


class PostNormStack(ABC):
    """Owns its weights and its key-value cache. A sequence has a slot, and slot 0 is padding's."""

    # Whether a pass never waits for the device, so that it can be a CUDA graph.
    capturable = False

    def __init__(
        self, config: PostNormConfig, pages: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.config, self.device, self.dtype = config, device, dtype
        self.pages = Pages(pages)
        self.slots = pages
        self._table = torch.zeros(
            pages, pages_for(config.longest), dtype=torch.int32, device=device
        )
        self._openings = torch.zeros(pages, dtype=torch.int32, device=device)
        self._held: dict[int, list[int]] = {}

    def seat(self, tokens: int, opening: int) -> int | None:
        """The slot of a sequence that may grow to ``tokens``, or ``None`` while there is no room.

        Its first ``opening`` tokens all see each other. Each later one sees those before it.
        """
        if not (claim := self.pages.claim(pages_for(tokens))):
            return None
        pages, _ = claim
        # No two sequences share a page, so the first can name the slot.
        self._held[slot := pages[0]] = pages
        listed = torch.tensor(pages, dtype=torch.int32)
        self._table[slot, : len(pages)].copy_(listed, non_blocking=True)
        self._openings[slot].fill_(opening)
        return slot

    def release(self, slot: int) -> None:
        pages = self._held.pop(slot)
        self._discard(pages)
        self.pages.release(pages)

    @abstractmethod
    def __call__(
        self, x: Tensor, slots: Tensor, positions: Tensor, *, keys_only: bool = False
    ) -> Work[Tensor]:
        """Map [tokens, width] to the same. A sequence's tokens are adjacent and in order.

        With ``keys_only`` nothing is wanted but what the cache takes, and the result is not final.
        """

    @abstractmethod
    def projection(self, matrix: Affine) -> Callable[[Tensor], Tensor]:
        """A product for use beside the stack. It is never in 8 bits."""

    def _discard(self, pages: Iterable[int]) -> None:  # noqa: B027
        """Give back the pages' memory, where that can be done."""
