"""The device's half of a pass: embed, run the stack, sample, and keep each stream's last rows.

All of it is one CUDA graph. A stream's next input never leaves the device, so a pass can be
launched before the one before it has been read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ...codecs.device import has_triton
from ..transformer.attention import PagedAttention
from ..transformer.graphs import Graphs, ladder
from ..transformer.pages import PAGE, allocate_cache
from ..transformer.stack import MAX_POSITIONS, Stack
from .rows import Ints, Rules

PASS_TOKENS = 768
SLOTS = 1024  # streams with a place in the cache; slot 0 is padding's

_SIZES = (1, 4, *ladder(PASS_TOKENS, 16))
_CACHE_TOKENS = 512 * 1024
_FED_BACK = -1  # in place of a token's ids: its stream's newest row
# A plan has one line a token: slot, position and ids. Beside them lie its draws, one a line.
_PLACE, _DRAW, _IDS = slice(0, 2), slice(2, 5), slice(5, None)


@dataclass(frozen=True, slots=True)
class Network:
    stacks: Sequence[Stack]  # one for every token, or one for text and one for audio
    embeddings: Tensor
    head: Tensor  # [codebooks * classes, hidden]


def embedding_table(audio: Tensor, text: Tensor) -> Tensor:
    """Join both vocabularies as ``Rules.text_tokens`` numbers them."""
    return torch.cat([audio, torch.zeros_like(audio[:1]), text])


@dataclass(slots=True)
class Pass:
    """One pass. Flat lists, because they are what Python appends to and converts fastest."""

    places: list[int] = field(default_factory=list)  # slot and position of each token
    draws: list[int] = field(default_factory=list)  # token, row number and noise key of each draw
    given: list[tuple[int, Ints]] = field(default_factory=list)  # first token and ids of prompts


class Outcome:
    """The last rows of each stream that drew in a pass, on their way to the host."""

    def __init__(self, like: Tensor) -> None:
        self._host = torch.empty(like.shape, dtype=like.dtype, pin_memory=like.is_cuda)
        self._arrived = torch.cuda.Event() if like.is_cuda else None
        self._count = 0

    def send(self, recent: Tensor) -> None:
        self._count = len(recent)
        self._host[: self._count].copy_(recent, non_blocking=True)
        if self._arrived:
            self._arrived.record(torch.cuda.current_stream(recent.device))

    def wait(self) -> Ints:
        """Return [draws, codebooks rows, codebooks], newest row last."""
        if self._arrived:
            self._arrived.synchronize()
        return self._host.numpy()[: self._count].astype(np.int64)


class Runner:
    """Owns the device's state. Everything it queues runs in order, on one CUDA stream."""

    def __init__(self, network: Network, rules: Rules) -> None:
        self.network, self.rules = network, rules
        self.device = network.head.device
        books = rules.codebooks
        zeros = partial(torch.zeros, dtype=torch.int32, device=self.device)
        self._plan = zeros(PASS_TOKENS, _IDS.start + books)
        self._table = zeros(SLOTS, MAX_POSITIONS // PAGE)
        self._settings = torch.zeros(SLOTS, 3, device=self.device)
        self._recent = zeros(SLOTS, books, books)
        self._drawn = zeros(PASS_TOKENS, books, books)
        self._offsets = torch.arange(books, device=self.device) * rules.classes
        self._draws = 0
        self._fused = has_triton(self.device)
        self._graphs = [
            Graphs(partial(self._forward, stack), _SIZES, self.device if self._fused else None)
            for stack in network.stacks
        ]
        # One step's passes are in flight while the next step's are launched.
        self._outcomes = cycle([Outcome(self._drawn) for _ in range(2 * len(network.stacks))])
        self._cache = allocate_cache(network.stacks[0].config, network.head, _CACHE_TOKENS)
        self.pages = self._cache.shape[3] // PAGE

    def seat(self, slot: int, pages: list[int], settings: Sequence[float], recent: Ints) -> None:
        """Give a slot to a stream."""
        _upload(self._table[slot, : len(pages)], np.array(pages, np.int32))
        _upload(self._settings[slot], np.array(settings, np.float32))
        _upload(self._recent[slot], recent.astype(np.int32))

    def launch(self, stack: int, plan: Pass) -> Outcome:
        """Queue a pass and return at once, if the device is a GPU."""
        tokens, self._draws = len(plan.places) // 2, len(plan.draws) // 3
        size = self._graphs[stack].padded(tokens)
        lines = np.zeros((size, self._plan.shape[1]), np.int32)
        lines[:tokens, _PLACE].flat[:] = plan.places
        lines[:, _DRAW.start] = -1
        lines[: self._draws, _DRAW].flat[:] = plan.draws
        lines[:, _IDS] = _FED_BACK
        for first, ids in plan.given:
            lines[first : first + len(ids), _IDS] = ids
        _upload(self._plan[:size], lines)
        self._graphs[stack].run(size)
        outcome = next(self._outcomes)
        outcome.send(self._drawn[: self._draws])
        return outcome

    def warm_up(self) -> None:
        """Capture every shape on a plan of padding alone."""
        self._plan.zero_()
        for graphs in self._graphs:
            graphs.warm_up()

    def _forward(self, stack: Stack, size: int) -> None:
        plan = self._plan[:size].T.contiguous().long()
        (slots, positions), ids = plan[_PLACE], plan[_IDS].T
        newest = self._recent[slots, -1].clamp(min=0) + self._offsets
        x = F.embedding(ids.where(ids != _FED_BACK, newest), self.network.embeddings).sum(1)
        attention = PagedAttention(self._cache, self._table, slots, positions)
        hidden = stack(x, positions, attention, attention.store)
        # A graph cannot know how many draws there are, so its spare ones go to slot 0.
        draws = size if self._fused else self._draws
        if draws and stack is self.network.stacks[-1]:
            tokens, numbers, keys = plan[_DRAW, :draws]
            logits = stack.ops.linear(hidden[tokens], self.network.head)
            self._draw(logits, slots[tokens] * (tokens >= 0), numbers, keys)

    def _draw(self, logits: Tensor, slots: Tensor, numbers: Tensor, keys: Tensor) -> None:
        recent = self._recent[slots]
        logits = logits.view(len(slots), self.rules.codebooks, -1)
        rows = self.rules.choose(logits, self._settings[slots], keys, numbers, recent)
        drawn = self._drawn[: len(slots)]
        drawn[:, :-1], drawn[:, -1] = recent[:, 1:], rows
        self._recent[slots] = drawn


def _upload(target: Tensor, values: NDArray[np.int32] | NDArray[np.float32]) -> None:
    """CUDA takes its own copy of up to 64 KB of ordinary memory, without waiting for the GPU."""
    target.copy_(torch.from_numpy(values), non_blocking=True)
