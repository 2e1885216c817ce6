"""A post-norm stack, as BERT's is: biases, layer norms, and no positions of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from ..devices.transfers import upload_into
from ..devices.work import Work
from .cache import cache_pages
from .pages import pages_for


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

    def pages(self, dtype: torch.dtype, given: int | None) -> int:
        """Of a cache that may take ``given`` bytes."""
        token_bytes = self.layers * 2 * self.width * dtype.itemsize
        return cache_pages(given, token_bytes, self.longest, self.cache_tokens)


class PostNormStack(ABC):
    """Owns its weights and its key-value cache. A sequence has a slot, and slot 0 is padding's."""

    # Whether a pass never waits for the device, so that it can be a CUDA graph.
    capturable = False

    def __init__(
        self, config: PostNormConfig, pages: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.config, self.device, self.dtype = config, device, dtype
        self.pages = pages
        self._table = torch.zeros(
            pages, pages_for(config.longest), dtype=torch.int32, device=device
        )
        self._openings = torch.zeros(pages, dtype=torch.int32, device=device)

    def assign(self, slot: int, pages: Sequence[int], opening: int | None = None) -> None:
        """Say where a sequence is kept. A new one also needs its ``opening``.

        Its first ``opening`` tokens all see each other. Each later one sees those before it.
        """
        upload_into(self._table[slot, : len(pages)], torch.tensor(pages, dtype=torch.int32))
        if opening is not None:
            self._openings[slot].fill_(opening)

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

    def discard(self, pages: Iterable[int]) -> None:  # noqa: B027
        """Give back the pages' memory, where that can be done."""
