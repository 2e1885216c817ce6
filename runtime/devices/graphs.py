"""CUDA graphs in a bounded set of shapes."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch

from .capture import Capturer, Replay


def ladder(limit: int, tile: int) -> list[int]:
    """The fewest sizes up to ``limit`` that pad any count by at most 10% or under one tile."""
    sizes = [min(tile, limit)]
    while (last := sizes[-1]) < limit:
        widest = (last + 1) * 11 // 10 // tile * tile
        sizes.append(min(limit, max(last + tile, widest)))
    return sizes


class Graphs:
    """Runs one function of a token count, as a captured graph wherever that is possible.

    ``work(size)`` must read and write only buffers that outlive it, and never wait for the
    device. The sizes are fixed, so the cache is bounded and no request changes a later one's
    shape. All graphs share one workspace, which the largest sets. Work that has further sizes takes
    them as further arguments.
    """

    def __init__(
        self, work: Callable[..., None], sizes: Sequence[int], device: torch.device | None
    ) -> None:
        """With no CUDA ``device``, nothing is padded or captured."""
        self._work = work
        self._sizes = sorted(sizes)
        self._capture = Capturer(device) if device and device.type == "cuda" else None
        self._replays: dict[tuple[int, ...], Replay] = {}

    def padded(self, count: int) -> int:
        """The size that ``count`` tokens run in."""
        return self._sizes[bisect_left(self._sizes, count)] if self._capture else count

    def run(self, *shape: int) -> None:
        """Do the work once. The first size is one that ``padded`` gave."""
        if self._capture is None:
            self._work(*shape)
        elif shape in self._replays:
            self._replays[shape]()
        else:
            self._replays[shape] = self._capture(partial(self._work, *shape))

    def warm_up(self, shapes: Iterable[tuple[int, ...]] | None = None) -> None:
        """Capture every shape on the buffers as they are: largest first, so memory is reused."""
        if self._capture:
            for shape in sorted(shapes or zip(self._sizes), reverse=True):
                self.run(*shape)
                self.run(*shape)  # a graph's first replay also uploads it
