"""Runs the batcher's batches through a pre-norm stack: embed, attend to the cache, and sample.

A pass is one CUDA graph, and prefills ride in it in chunks. A request's next input never leaves the
device, so a pass can be launched before the one before it has been read.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ..devices.graphs import Graphs, ladder
from ..devices.transfers import Download, staging, upload_into
from ..kernels.choice import has_triton
from .attention import PagedAttention
from .cache import allocate_cache
from .pages import PAGE
from .places import Places, plan_places
from .runner import Batch, Launched, ModelRunner, RequestT
from .stack import MAX_POSITIONS, Stack

# In place of a token's ids: whatever its request sampled last.
FED_BACK = -1

# A plan has one line a token: its place and its ids. Between them lie the samples, one a line.
_PLACE = slice(0, len(Places._fields))
_SAMPLE = slice(_PLACE.stop, _PLACE.stop + 3)
_IDS = slice(_SAMPLE.stop, None)


class StackRunner(ModelRunner[RequestT]):
    """A family fills in the abstract methods. ``embed`` and ``sample`` are part of the graph."""

    # A request's first outputs that complete no frame.
    delay = 0
    # The tokens that a pass is padded to, up to ``max_tokens``.
    token_sizes: Sequence[int] = (1, 4, *ladder(ModelRunner.max_tokens, 16))
    # Most tokens of a prompt sample nothing. Where sampling is dear, a pass also has a graph that
    # samples only so many rows, for each of these.
    sample_sizes: Sequence[int] = ()

    def __init__(
        self, stacks: Sequence[Stack], ids: int, sampled: Sequence[int], cache_bytes: int | None
    ) -> None:
        """The stacks share a cache, and the last one decodes. A token is so many ``ids``.

        ``sampled`` is the shape of the integers that ``sample`` sends the host for each request.
        """
        like = stacks[0].final_gain
        self.stacks, self.device, self.overlap = stacks, like.device, like.is_cuda
        zeros = partial(torch.zeros, dtype=torch.int32, device=self.device)
        self._cache = allocate_cache(stacks[0].config, like, cache_bytes)
        self.pages = self._cache.shape[3] // PAGE
        self._table = zeros(self.pages, MAX_POSITIONS // PAGE + 1)
        self._by_slot = np.zeros((5, self.pages), np.int32)
        self._first_pages, self._prefixes, self._prompts, self._lengths, self._keys = self._by_slot
        self._plan = zeros(self.max_tokens, _IDS.start + ids)
        self._sampled = zeros(self.max_tokens, *sampled)
        self._fused = has_triton(self.device)
        device = self.device if self._fused else None
        self._graphs = [
            Graphs(partial(self._forward, stack), self.token_sizes, device) for stack in stacks
        ]

    @abstractmethod
    def prompt(self, request: RequestT, stack: int, tokens: slice) -> NDArray[np.int64]:
        """The ids of those tokens of its ``length``, up to the first that another stack takes."""

    @abstractmethod
    def embed(self, ids: Tensor, slots: Tensor) -> Tensor:
        """Map [tokens, ids] to [tokens, hidden]."""

    @abstractmethod
    def sample(self, x: Tensor, slots: Tensor, numbers: Tensor, keys: Tensor, out: Tensor) -> None:
        """Choose each slot's token ``numbers`` from its hidden state, with the noise of its key."""

    @abstractmethod
    def interpret(self, sampled: NDArray[Any], numbers: NDArray[Any]) -> tuple[Any, Any]:
        """The stop rule, on the host: ``Launched.result`` from what ``sample`` wrote."""

    def fed_back(self, slots: NDArray[np.int32], numbers: NDArray[np.int32]) -> ArrayLike:
        """The ids with which each slot is fed its token ``numbers``, which it has just sampled."""
        return FED_BACK

    def allocate(self, request: RequestT) -> None:
        lengths = request.shared, request.prompt_length, request.length
        self._by_slot[:, request.slot] = request.pages[0], *lengths, request.key
        self.grow(request)

    def grow(self, request: RequestT) -> None:
        pages = np.array(request.pages, np.int32)
        upload_into(self._table[request.slot, : len(pages)], pages)

    def launch(self, batch: Batch[RequestT]) -> Iterator[Launched]:
        stops = [(request, request.position + count) for request, count in batch.prefills]
        for stack in range(len(self.stacks)):
            slots, positions, prompts = [], list[int](), []
            for request, stop in stops:
                if (first := request.position) < stop:
                    prompts.append(ids := self.prompt(request, stack, slice(first, stop)))
                    slots += [request.slot] * len(ids)
                    positions += range(first, first + len(ids))
                    request.prefilled(len(ids))
                    request.sampled += request.decoding  # Its last token samples too.
            if stack + 1 == len(self.stacks):
                slots += batch.slots
                positions += batch.positions
            if slots:
                yield self._launch(self._graphs[stack], [slots, positions], prompts)

    def warm_up(self) -> None:
        """Capture every shape on a plan of padding alone."""
        self._plan.zero_()
        shapes = {
            (size, self._padded_samples(size, samples))
            for smaller, size in pairwise((0, *self.token_sizes))
            for samples in (*self.sample_sizes, size)
            if smaller < samples + self.max_prefill
        }
        for graphs in self._graphs:
            graphs.warm_up(shapes)

    def _padded_samples(self, size: int, samples: int) -> int:
        """A graph cannot know how many requests sample, so its spare samples go to slot 0."""
        if not self._fused:
            return samples
        return min(size, self.pages, *(each for each in self.sample_sizes if each >= samples))

    def _launch(
        self, graphs: Graphs, places: list[list[int]], prompts: list[NDArray[np.int64]]
    ) -> Launched:
        slots, positions = np.array(places, np.int32)
        tokens, size = len(slots), graphs.padded(len(slots))
        staged = staging((size, self._plan.shape[1]), torch.int32, self.device)
        lines = staged.numpy()
        lines.fill(0)
        lines[:tokens, 0], lines[:tokens, 1] = slots, positions
        plan_places(lines[:tokens, _PLACE], self._prefixes, self._first_pages)
        numbers, prefilled = positions - self._prompts[slots], sum(map(len, prompts))
        if prompts:
            lines[:prefilled, _IDS] = np.concatenate(prompts)
        lines[prefilled:tokens, _IDS] = self.fed_back(slots[prefilled:], numbers[prefilled:])
        sampling = np.flatnonzero(positions + 1 >= self._lengths[slots])
        slots, numbers = slots[sampling], numbers[sampling] + 1
        lines[:, _SAMPLE.start] = -1
        lines[: len(slots), _SAMPLE].T[:] = sampling, numbers, self._keys[slots] + numbers
        upload_into(self._plan[:size], staged)
        graphs.run(size, self._padded_samples(size, len(slots)))
        sampled, frames = Download(self._sampled[: len(slots)]), int((numbers >= self.delay).sum())
        return Launched(slots, frames, lambda: self.interpret(sampled.numpy(), numbers))

    def _forward(self, stack: Stack, size: int, samples: int) -> None:
        # Whole rows, so that every size shares one build of each kernel: it depends on alignment.
        plan = self._plan.T.contiguous()[:, :size]
        places = Places(*plan[_PLACE])
        slots = places.slots.long()
        attention = PagedAttention(self._cache, self._table, places)
        x = stack(self.embed(plan[_IDS].T, slots), places.positions, attention, attention.store)
        if samples and stack is self.stacks[-1]:
            tokens, numbers, keys = plan[_SAMPLE, :samples].long()
            slots = slots[tokens] * (tokens >= 0)
            self.sample(x[tokens], slots, numbers, keys, self._sampled[:samples])
