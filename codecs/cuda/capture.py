"""Records work as CUDA graphs."""

from collections.abc import Callable
from typing import TypeAlias

import torch

Replay: TypeAlias = Callable[[], None]


class Capturer:
    """Its graphs share one workspace, so they must never be replayed at the same time."""

    def __init__(self, device: torch.device, priority: int = 0) -> None:
        """A graph's kernels keep the ``priority`` of the stream that recorded them."""
        self.stream = torch.cuda.Stream(device, priority=priority)
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, work: Callable[[], None]) -> Replay:
        """Do the work once, in order with the caller's stream, and return what replays it."""
        graph = torch.cuda.CUDAGraph()
        caller = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(caller)
        with torch.cuda.stream(self.stream):
            work()  # compiles the kernels, which cannot be done during capture
            # Other threads may be encoding a voice on the same device meanwhile.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
        caller.wait_stream(self.stream)
        return graph.replay
