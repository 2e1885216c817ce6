"""Continuous batching: which requests are prefilled in a step, and which decode.

It holds no tensors. A family gives it a ``ModelRunner`` and ``Request``s.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, NamedTuple

from ..devices.overlap import Overlap
from .cache_manager import CacheManager
from .outputs import OutputBuffer
from .runner import Batch, ModelRunner, RequestT


class Stepped(NamedTuple, Generic[RequestT]):
    """What a step did, in the fields of a model's ``Progress``."""

    ran: list[RequestT]
    frames: int
    full: bool
    memory: float


class Batcher(Generic[RequestT]):
    def __init__(self, runner: ModelRunner[RequestT]) -> None:
        self._runner = runner
        self._outputs = OutputBuffer(runner)
        self.cache = CacheManager(runner, self._outputs)
        self.overlap = Overlap(enabled=runner.overlap)
        self._number = 0
        # The cache has been short in this step.
        self._short = False

    def step(self, requests: Sequence[RequestT], most: int | None = None) -> Stepped[RequestT]:
        """Serve up to ``most`` of the requests, which come most urgent first."""
        with self.stepping(requests, most) as stepped:
            return stepped

    @contextmanager
    def stepping(
        self, requests: Sequence[RequestT], most: int | None = None
    ) -> Iterator[Stepped[RequestT]]:
        """A step, around other work that the host does while the device runs it."""
        try:
            batch, chosen, spent, full = self._schedule(requests, most or self._runner.max_tokens)
            memory, frames = self.cache.share, 0
            for launched in self._runner.launch(batch) if chosen else ():
                self.overlap.defer(self._outputs.track(launched))
                frames += launched.frames
            for request, _ in batch.prefills:
                if request.decoding:
                    self.cache.share_prefix(request)
            yield Stepped(list(chosen), frames, full, memory)
            self.overlap.end_step()
            for request in spent:
                if request.slot:  # Its limit has come down, to within a block.
                    self._outputs.hand_over(request.slot)
        except Exception:
            # What a failed pass wrote is unknown, so each request starts again from its tokens.
            for request in list(self.cache.running):
                self.cache.preempt(request)
            raise

    def _schedule(
        self, requests: Sequence[RequestT], most: int
    ) -> tuple[Batch[RequestT], dict[RequestT, None], list[RequestT], bool]:
        """Return the batch, who is in it, who may sample no more, and whether it is full.

        The loop runs for every stream in every step, so a decode takes no call.
        """
        self._number, self._short = (number := self._number + 1), False
        for request in requests:
            request.last_step = number
        batch: Batch[RequestT] = Batch()
        runner, spent = self._runner, []
        chosen: dict[RequestT, None] = {}
        slots, positions, steps = batch.slots, batch.positions, runner.decode_steps
        budget, prefill_budget = runner.max_tokens, runner.max_prefill
        for request in requests:
            if request.sampled >= request.limit:
                spent.append(request)
            elif len(chosen) == most or len(slots) == budget:
                return batch, chosen, spent, True
            elif request.decoding:
                position = request.position
                if (end := position + steps) <= request.page_end or self._grow(request, chosen):
                    slots.append(request.slot)
                    positions.append(position)
                    request.position = end
                    request.sampled += steps
                    chosen[request] = None
            elif slots and not runner.mixed:
                continue
            elif not prefill_budget:
                # Its place stays empty, or a less urgent one would slow the prefills down.
                most -= 1
            elif request.slot or self._allocate(request, chosen):
                cost = min(runner.prefill_cost(request), prefill_budget, budget - len(slots))
                batch.prefills.append((request, cost))
                budget, prefill_budget = budget - cost, prefill_budget - cost
                chosen[request] = None
                if not runner.mixed:
                    break
        return batch, chosen, spent, self._short

    def _allocate(self, request: RequestT, chosen: dict[RequestT, None]) -> bool:
        if self._short:
            return False  # Or a large prompt could wait for ever behind small ones.
        self._short = not self.cache.allocate(request)
        return not self._short or self.cache.preempt_for(request, self._number, chosen)

    def _grow(self, request: RequestT, chosen: dict[RequestT, None]) -> bool:
        if self.cache.grow(request):
            return True
        self._short = True
        return self.cache.preempt_for(request, self._number, chosen)
