"""The device's half of a pass: embed, run the stack, sample, and keep each stream's last rows.

All of it is one CUDA graph. A stream's next input never leaves the device, so a pass can be
launched before the one before it has been read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.devices.graphs import Graphs, ladder
from ...runtime.devices.placement import Placement
from ...runtime.kernels.choice import has_triton
from ...runtime.transformer.attention import PagedAttention
from ...runtime.transformer.embeddings import Embeddings
from ...runtime.transformer.pages import PAGE, allocate_cache
from ...runtime.transformer.places import Places, plan_places
from ...runtime.transformer.stack import MAX_POSITIONS, Stack
from .rows import Ints, Rules

PASS_TOKENS = 1024

_SIZES = (1, 4, *ladder(PASS_TOKENS, 16))
_CACHE_TOKENS = 512 * 1024
_FED_BACK = -1  # in place of a token's ids: its stream's newest row
# A plan has one line a token: its place and its ids. Between them lie the draws, one a line.
_PLACE = slice(0, len(Places._fields))
_DRAW = slice(_PLACE.stop, _PLACE.stop + 3)
_IDS = slice(_DRAW.stop, None)


@dataclass(frozen=True, slots=True)
class Network:
    stacks: Sequence[Stack]  # one for every token, or one for text and one for audio
    embeddings: Embeddings
    head: Tensor  # [codebooks * classes, hidden]


def join_embeddings(audio: Tensor, text: Tensor, placement: Placement) -> Embeddings:
    """Join both vocabularies as ``Rules.text_tokens`` numbers them."""
    return Embeddings([audio, torch.zeros_like(audio[:1]), text], placement)


@dataclass(slots=True)
class Pass:
    """One pass. Flat lists, because they are what Python appends to and converts fastest."""

    slots: list[int] = field(default_factory=list)  # of each token
    positions: list[int] = field(default_factory=list)
    given: list[tuple[int, Ints]] = field(default_factory=list)  # first token and ids of prompts


class Seating(NamedTuple):
    """What a slot must know of its stream."""

    pages: list[int]
    prefix: int  # tokens that others may share
    prompt: int  # tokens before the first row
    given: int  # tokens that are fed before it draws, which are more if it has rows already
    key: int  # of the first row's noise
    settings: Sequence[float]
    recent: Ints


class Outcome:
    """The last rows of each stream that drew in a pass, on their way to the host."""

    def __init__(self, like: Tensor) -> None:
        self._host = torch.empty(like.shape, dtype=like.dtype, pin_memory=like.is_cuda)
        self._arrived = torch.cuda.Event() if like.is_cuda else None
        # By draw: its stream's slot, and the number of its row.
        self.slots = self.numbers = np.zeros(0, np.int32)

    def send(self, recent: Tensor, slots: NDArray[np.int32], numbers: NDArray[np.int32]) -> None:
        self.slots, self.numbers = slots, numbers
        self._host[: len(slots)].copy_(recent[: len(slots)], non_blocking=True)
        if self._arrived:
            self._arrived.record(torch.cuda.current_stream(recent.device))

    def wait(self) -> NDArray[np.int32]:
        """Return [draws, codebooks rows, codebooks], newest row last."""
        if self._arrived:
            self._arrived.synchronize()
        return self._host.numpy()[: len(self.slots)]


class Runner:
    """Owns the device's state. Everything it queues runs in order, on one CUDA stream."""

    def __init__(self, network: Network, rules: Rules) -> None:
        self.network, self.rules = network, rules
        self.device = network.head.device
        books = rules.codebooks
        zeros = partial(torch.zeros, dtype=torch.int32, device=self.device)
        self._cache = allocate_cache(network.stacks[0].config, network.head, _CACHE_TOKENS)
        # Every stream holds a page of its own, so slots never run out first. Slot 0 is padding's.
        self.pages = slots = self._cache.shape[3] // PAGE
        self._table = zeros(slots, MAX_POSITIONS // PAGE + 1)
        self._by_slot = np.zeros((5, slots), np.int32)
        self._first_pages, self._prefixes, self._prompts, self._givens, self._keys = self._by_slot
        self._settings = torch.zeros(slots, 3, device=self.device)
        self._recent = zeros(slots, books, books)
        self._plan = zeros(PASS_TOKENS, _IDS.start + books)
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

    def seat(self, slot: int, stream: Seating) -> None:
        """Give a slot to a stream."""
        self.list_pages(slot, stream.pages)
        self._by_slot[:, slot] = (
            stream.pages[0],
            stream.prefix,
            stream.prompt,
            stream.given,
            stream.key,
        )
        _upload(self._settings[slot], np.array(stream.settings, np.float32))
        _upload(self._recent[slot], stream.recent.astype(np.int32))

    def list_pages(self, slot: int, pages: list[int]) -> None:
        _upload(self._table[slot, : len(pages)], np.array(pages, np.int32))

    def launch(self, stack: int, plan: Pass) -> Outcome:
        """Queue a pass and return at once, if the device is a GPU."""
        tokens = len(plan.slots)
        size = self._graphs[stack].padded(tokens)
        staged = torch.empty(
            size, self._plan.shape[1], dtype=torch.int32, pin_memory=self._plan.is_cuda
        )
        lines = staged.numpy()
        lines.fill(0)
        slots, positions = np.array([plan.slots, plan.positions], np.int32)
        lines[:tokens, 0], lines[:tokens, 1] = slots, positions
        plan_places(lines[:tokens, _PLACE], self._prefixes, self._first_pages)
        drawing = np.flatnonzero(positions + 1 >= self._givens[slots])
        slots, self._draws = slots[drawing], len(drawing)
        numbers = positions[drawing] + 1 - self._prompts[slots]
        lines[:, _DRAW.start] = -1
        lines[: self._draws, _DRAW].T[:] = drawing, numbers, self._keys[slots] + numbers
        lines[:, _IDS] = _FED_BACK
        for first, ids in plan.given:
            lines[first : first + len(ids), _IDS] = ids
        self._plan[:size].copy_(staged, non_blocking=True)
        self._graphs[stack].run(size)
        outcome = next(self._outcomes)
        outcome.send(self._drawn, slots, numbers)
        return outcome

    def warm_up(self) -> None:
        """Capture every shape on a plan of padding alone."""
        self._plan.zero_()
        for graphs in self._graphs:
            graphs.warm_up()

    def _forward(self, stack: Stack, size: int) -> None:
        # Whole rows, so that every size shares one build of each kernel: it depends on alignment.
        plan = self._plan.T.contiguous()[:, :size]
        places, ids = Places(*plan[_PLACE]), plan[_IDS].T
        slots = places.slots.long()
        newest = self._recent[slots, -1].clamp(min=0) + self._offsets
        x = self.network.embeddings(ids.where(ids != _FED_BACK, newest))
        attention = PagedAttention(self._cache, self._table, places)
        hidden = stack(x, places.positions, attention, attention.store)
        # A graph cannot know how many draws there are, so its spare ones go to slot 0.
        draws = size if self._fused else self._draws
        if draws and stack is self.network.stacks[-1]:
            tokens, numbers, keys = plan[_DRAW, :draws].long()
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
