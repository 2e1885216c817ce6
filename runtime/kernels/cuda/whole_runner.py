"""Runs a whole-segment network on batches, and small ones as CUDA graphs."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor
from triton import next_power_of_2

from ...devices.capture import Capturer
from ...devices.transfers import Download, staging, upload, upload_into
from ...networks.sentence import Floats
from ...networks.whole.kernels import Kernels
from ...networks.whole.passes import Network, Pass, Signal
from ...networks.whole.runner import Run, Runner

# The most frames in a batch, padding included. It bounds a pass's memory and its time.
_MOST_FRAMES, _MOST_SEGMENTS = 4096, 16
# Segments and frames. Longer segments keep the device busy for as long as their launches take.
_GRAPHS = (1, 128), (1, 256), (1, 512), (2, 512), (4, 512), (8, 256), (8, 512), (16, 256)
# Triton compiles a kernel again for strides that are no multiple of this.
_ROUNDING = 16


class _Graph(NamedTuple):
    rows: Tensor
    frames: Tensor
    replay: Callable[[], Tensor]


class _BatchRun(Run):
    work = started = 1

    def __init__(self, output: Download, lengths: list[int]) -> None:
        self._output = output
        self._lengths = lengths

    @property
    def finished(self) -> bool:
        return True

    def advance(self, until: float = math.inf) -> None:
        """All of it was started at once."""

    def done(self) -> bool:
        return self._output.done()

    def result(self) -> list[Floats]:
        return [
            rows[:n].copy() for rows, n in zip(self._output.numpy(), self._lengths, strict=True)
        ]


class BatchRunner(Runner):
    """It has a CUDA stream of its own, so one network's LSTMs run beside another's products."""

    def __init__(self, network: Network, kernels: Kernels) -> None:
        self.kernels = kernels
        self._network = network
        self._graphs: list[_Graph] = []
        self._lock = threading.Lock()
        # Triton's interpreter runs the same kernels on the CPU.
        stream = torch.cuda.Stream(kernels.device) if kernels.device.type == "cuda" else None
        self._capturer = Capturer(kernels.device, stream) if stream else None
        if self._capturer:
            torch.cuda.synchronize(kernels.device)  # the weights were packed on another stream

    def choose(self, lengths: Sequence[int]) -> list[int]:
        chosen, longest = [0], lengths[0]
        for n, length in enumerate(lengths[1:], start=1):
            padded = next_power_of_2(len(chosen) + 1) * next_power_of_2(max(longest, length))
            if padded <= _MOST_FRAMES and len(chosen) < _MOST_SEGMENTS:
                chosen.append(n)
                longest = max(longest, length)
        return chosen

    def start(self, segments: Sequence[Floats]) -> Run:
        lengths = [len(rows) for rows in segments]
        count, capacity = len(lengths), -(-max(lengths) // _ROUNDING) * _ROUNDING
        given = staging((count, capacity, self._network.width), torch.float32, self.kernels.device)
        for padded, rows in zip(given.numpy(), segments, strict=True):
            padded[: len(rows)] = rows
        frames = torch.tensor(lengths, dtype=torch.int32)
        with self._lock, self._on_stream():
            return _BatchRun(Download(self._launch(given, frames).float()), lengths)

    def warm_up(self) -> None:
        if capturer := self._capturer:
            with self._lock, self._on_stream():
                # The largest first, so that the others fit in its workspace.
                self._graphs = [self._capture(capturer, *shape) for shape in _GRAPHS[::-1]][::-1]
            capturer.stream.synchronize()

    def _launch(self, given: Tensor, frames: Tensor) -> Tensor:
        (count, capacity, _), device = given.shape, self.kernels.device
        for graph in self._graphs:
            if count <= graph.rows.shape[0] and capacity <= graph.rows.shape[1]:
                upload_into(graph.rows[:count, :capacity], given)
                upload_into(graph.frames[:count], frames)
                graph.frames[count:] = 1
                return graph.replay()[:count, :capacity]
        return self._run(upload(given, device), upload(frames, device))

    def _run(self, rows: Tensor, frames: Tensor) -> Tensor:
        work = Pass(self.kernels, frames, rows.shape[1])
        output = self._network(work, Signal(1, data=rows))
        work.advance()
        result: Tensor = output.data
        return result

    def _capture(self, capturer: Capturer, count: int, capacity: int) -> _Graph:
        rows = self.kernels.empty(count, capacity, self._network.width).zero_()
        frames, output = rows.new_ones(count, dtype=torch.int32), Signal(1)

        def work() -> None:
            output.data = self._run(rows, frames)

        launch = capturer(work)

        def replay() -> Tensor:
            launch()
            result: Tensor = output.data
            return result

        return _Graph(rows, frames, replay)

    def _on_stream(self) -> AbstractContextManager[Any]:
        return torch.cuda.stream(self._capturer.stream) if self._capturer else nullcontext()
