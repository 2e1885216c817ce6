"""Takes segments through a network: rows in, and as many rows out, all on the CPU."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..sentence import Floats
from .kernels import Kernels
from .passes import Network, Pass, Signal


class Run(ABC):
    """A network's work on some segments."""

    # In multiplications: all of it, and what has been started.
    work: int
    started: int

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Whether all the work has been started, so that ``result`` may be asked for."""

    @abstractmethod
    def advance(self, until: float = math.inf) -> None:
        """Go on until that much of the work has been started."""

    def done(self) -> bool:
        """Whether what has been started has also ended."""
        return True

    @abstractmethod
    def result(self) -> list[Floats]:
        """Wait, then give each segment's rows."""


class Runner(ABC):
    """Any thread may use it."""

    kernels: Kernels

    def choose(self, lengths: Sequence[int]) -> list[int]:
        """Which of these segments, most urgent first, make the next run. The first always does."""
        return [0]

    @abstractmethod
    def start(self, segments: Sequence[Floats]) -> Run: ...

    def warm_up(self) -> None:  # noqa: B027
        """Compile and capture whatever the first run would otherwise wait for."""


class _SlicedRun(Run):
    def __init__(self, network: Network, kernels: Kernels, rows: Floats) -> None:
        self._pass = Pass(kernels, kernels.constant(np.array([len(rows)])), len(rows))
        self._output = network(self._pass, Signal(1, data=kernels.constant(rows[None])))
        self.work, self.started = self._pass.work, 0

    @property
    def finished(self) -> bool:
        return self._pass.finished

    def advance(self, until: float = math.inf) -> None:
        self._pass.advance(until)
        self.started = self._pass.done

    def result(self) -> list[Floats]:
        rows = self._output.data[0]
        return [rows if isinstance(rows, np.ndarray) else rows.cpu().numpy()]


class SlicedRunner(Runner):
    """One segment at a time, and as little of its work as is asked for."""

    def __init__(self, network: Network, kernels: Kernels) -> None:
        self.kernels = kernels
        self._network = network

    def start(self, segments: Sequence[Floats]) -> Run:
        (rows,) = segments
        return _SlicedRun(self._network, self.kernels, rows)
