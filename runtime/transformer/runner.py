"""What the batcher asks of a model: to run the batches that it schedules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .request import Request

RequestT = TypeVar("RequestT", bound=Request)


@dataclass(slots=True)
class Batch(Generic[RequestT]):
    """One step's work. Flat lists, because they are what Python appends to and converts fastest."""

    # Each request to prefill, with its part of the runner's ``max_prefill``.
    prefills: list[tuple[RequestT, int]] = field(default_factory=list)
    # For each request to decode: its slot, and the position of the token that it is fed.
    slots: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)


class Launched(NamedTuple):
    """A pass that the device may still be running."""

    # Those that get an output from it, and the frames of audio that these complete.
    slots: NDArray[np.integer]
    frames: int
    # Waits, then gives each slot's output and sign. A sign other than 0, such as one for the end,
    # hands the request its outputs at once.
    result: Callable[[], tuple[NDArray[Any], NDArray[np.integer]]]


class ModelRunner(ABC, Generic[RequestT]):
    """Owns the device's state, by slot. All that it queues must run in order."""

    # Of its key-value cache. There are as many slots, and page 0 and slot 0 are padding's.
    pages: int
    # The type and shape of one output, and the greatest ``Request.next_block``.
    output: np.dtype[Any]
    max_block = 1
    # The most tokens in a step. Prefills get only some, so that playing streams keep their pace.
    max_tokens = 1024
    max_prefill = 384
    # The tokens that a decoding request samples in one step, as one output.
    decode_steps = 1
    # Whether a step may both prefill and decode. If not, the most urgent request decides.
    mixed = True
    # Whether a step is launched before the one before it has been read.
    overlap = False

    def prefill_cost(self, request: RequestT) -> int:
        """What the rest of its prefill would take of ``max_prefill``."""
        return request.length - request.position

    @abstractmethod
    def allocate(self, request: RequestT) -> None:
        """It has been given a slot and pages. After a preemption, it goes on from ``received``."""

    def grow(self, request: RequestT) -> None:
        """It has been given another page."""

    def release(self, request: RequestT) -> None:
        """It is about to lose its slot and pages."""

    @abstractmethod
    def launch(self, batch: Batch[RequestT]) -> Iterable[Launched]:
        """Queue the batch without waiting for the device, and report to ``Request.prefilled``."""
