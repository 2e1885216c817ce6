"""Records work as CUDA graphs."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import torch

from .guest import hosts_pause

Replay: TypeAlias = Callable[[], None]


class Capturer:
    """Its graphs share one workspace, so they must never be replayed at the same time."""

    def __init__(self, device: torch.device, stream: torch.cuda.Stream | None = None) -> None:
        """They are for ``stream``, whose priority they keep, or else for the current one."""
        self.stream = stream or _recording_for(torch.cuda.current_stream(device))
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, work: Callable[[], None]) -> Replay:
        """Do the work once, in order with the caller's stream, and return what replays it."""
        if (pause := hosts_pause.get()) is None:
            return self._record(work)
        # A guest only warms up, so it may repeat the work. This compiles while the host goes on.
        work()
        # Torch lends streams from a small pool, so the host may be using this very one, and its
        # launches would be recorded too. Its wait for the whole device would also end a capture.
        with pause():
            return self._record(work)

    def _record(self, work: Callable[[], None]) -> Replay:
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


@cache
def _recording_for(stream: torch.cuda.Stream) -> torch.cuda.Stream:
    """The default stream cannot record, so another stands in for it.

    A graph keeps the cuBLAS workspace of the stream that recorded it. Only graphs that never run
    at the same time may share one.
    """
    return torch.cuda.Stream(stream.device)
