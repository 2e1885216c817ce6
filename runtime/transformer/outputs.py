"""Outputs on their way from passes to requests."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .request import Request
from .runner import Launched, ModelRunner


class OutputBuffer:
    """Outputs wait here by slot, all of a pass at once, until a request has a block or a sign.

    Giving each request its own output of every pass would take a sixth of a core at 1,000 callers.
    """

    def __init__(self, runner: ModelRunner[Any]) -> None:
        self._requests: dict[int, Request] = {}
        # By slot: how often it has been released, the outputs that wait, and how many make a block.
        self._releases, self._counts, self._blocks = np.zeros((3, runner.pages), np.int64)
        self._outputs = np.empty((runner.pages, runner.max_block), runner.output)

    def expect(self, request: Request) -> None:
        self._requests[request.slot] = request
        self._counts[request.slot], self._blocks[request.slot] = 0, request.next_block

    def forget(self, slot: int) -> None:
        """Drop the slot's outputs, both those that wait and any in flight."""
        del self._requests[slot]
        self._releases[slot] += 1

    def track(self, launched: Launched) -> Callable[[], None]:
        """Return what waits for the pass, and hands over whatever is then due."""
        return partial(self._collect, launched, self._releases[launched.slots])

    def hand_over(self, slot: int, sign: int = 0) -> None:
        request = self._requests[slot]
        request.accept(self._outputs[slot, : self._counts.item(slot)], sign)
        self._counts[slot], self._blocks[slot] = 0, request.next_block

    def _collect(self, launched: Launched, releases: NDArray[np.int64]) -> None:
        wanted = self._releases[launched.slots] == releases
        if len(wanted) and not wanted.any():
            return  # All of its requests have ended, so nobody need wait for it.
        slots, outputs, signs = (each[wanted] for each in (launched.slots, *launched.result()))
        waiting = self._counts[slots]
        self._outputs[slots, waiting], self._counts[slots] = outputs, waiting + 1
        due = (signs != 0) | (waiting + 1 >= self._blocks[slots])
        for slot, sign in zip(slots[due].tolist(), signs[due].tolist(), strict=True):
            self.hand_over(slot, sign)
