"""Which requests have a place in the key-value cache, and which are preempted."""

from collections.abc import Container
from typing import Generic

from .outputs import OutputBuffer
from .pages import PAGE, Pages, gap_after, pages_for
from .runner import ModelRunner, RequestT

# Steps that a request must have sat out before its pages can go to any that waits.
IDLE_STEPS = 32
# Seconds by which one that is running must be further ahead of its listener than one that waits,
# to be preempted. Its cache has to be rebuilt later, so the two should not change places often.
LEAD_TO_PREEMPT = 2.0


class CacheManager(Generic[RequestT]):
    """A request gets pages as it goes. When they run out, whoever can best wait is preempted.

    That one keeps the tokens that it has received, and is prefilled with them when its turn comes.
    """

    def __init__(self, runner: ModelRunner[RequestT], outputs: OutputBuffer) -> None:
        self._runner, self._outputs = runner, outputs
        self.pages = Pages(runner.pages)
        # Every request holds a page of its own, so slots never run out first.
        self._slots = list(range(runner.pages - 1, 0, -1))
        self.running: dict[RequestT, None] = {}

    @property
    def share(self) -> float:
        """The part of the cache that a request holds on average, with its room to grow."""
        count = len(self.running)
        return (self.pages.lent / count + 1) / self.pages.capacity if count else 0.0

    def allocate(self, request: RequestT) -> bool:
        """Give it the pages for its prefill, if that leaves one for each of the others to grow."""
        gap = gap_after(request.shared)
        count = pages_for(request.length + gap)
        if not (lent := self.pages.allocate(count, request.prefix, leaving=len(self.running))):
            return False
        request.slot, (request.pages, cached) = self._slots.pop(), lent
        request.position = request.shared if cached else 0
        request.page_end, request.release = count * PAGE - gap, self.release
        self.running[request] = None
        self._outputs.expect(request)
        self._runner.allocate(request)
        return True

    def grow(self, request: RequestT) -> bool:
        """Give it one more page, if there is one."""
        if not (lent := self.pages.allocate(1)):
            return False
        request.pages += lent[0]
        request.page_end += PAGE
        self._runner.grow(request)
        return True

    def preempt_for(self, request: RequestT, step: int, safe: Container[RequestT]) -> bool:
        """Preempt others until it can grow or, if it has no place yet, be allocated one."""
        for other in self._by_patience(step, safe):
            ahead = other.lead > request.lead + LEAD_TO_PREEMPT
            if not (request.slot or ahead or step - other.last_step >= IDLE_STEPS):
                break
            if other is not request:
                self.preempt(other)
                if self.grow(request) if request.slot else self.allocate(request):
                    return True
        return False

    def share_prefix(self, request: RequestT) -> None:
        """It has been prefilled, so others with its prefix need not run that."""
        self.pages.remember(request.prefix, request.pages[: pages_for(request.shared)])

    def release(self, request: RequestT) -> None:
        """A pass in flight may still write these pages, but it runs before their next holder's."""
        self._runner.release(request)
        del self.running[request]
        self._slots.append(request.slot)
        self._outputs.forget(request.slot)
        self.pages.release(request.pages)
        request.slot, request.pages, request.decoding, request.release = 0, [], False, None

    def preempt(self, request: RequestT) -> None:
        self.release(request)
        request.sampled = request.received

    def _by_patience(self, step: int, safe: Container[RequestT]) -> list[RequestT]:
        """The idle first, then those furthest ahead of their listeners, then the newest.

        One whose last token is in flight is about to leave anyway.
        """

        def patience(request: RequestT) -> tuple[int, float]:
            return max(step - request.last_step - IDLE_STEPS, -1), request.lead

        staying = (r for r in reversed(self.running) if r.sampled < r.limit or r.last_step < step)
        return sorted((each for each in staying if each not in safe), key=patience, reverse=True)
