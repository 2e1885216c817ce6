"""A paged key-value cache in the host's memory, laid out for the C kernel. It needs no torch."""

import mmap
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ..devices.huge_pages import map_zeros
from ..networks.layers import Floats
from .pages import PAGE

# The kernel may read this far past a head's last value.
_OVERRUN_BYTES = 128


class HostCache:
    """Only the pages that sequences have reached take memory."""

    def __init__(self, pages: int, layers: int, kv_heads: int, head_width: int) -> None:
        self.kv_heads, self.head_width = kv_heads, head_width
        self.page_bytes = page_bytes(layers, kv_heads, head_width)
        size = pages * self.page_bytes
        self._memory = map_zeros(size + _OVERRUN_BYTES)
        self.floats = np.frombuffer(self._memory, np.float32)
        halves = self.floats[: size // 4].reshape(pages, layers, kv_heads, 2, -1)
        # Both are [page, layer, head, token, channel].
        self.keys = halves[..., 0, :].reshape(*halves.shape[:3], head_width, PAGE).swapaxes(3, 4)
        self.values = halves[..., 1, :].reshape(self.keys.shape)

    def write(self, pages: Sequence[int], layer: int, keys: Floats, values: Floats) -> None:
        """Begin a sequence with keys and values that were saved, each [tokens, heads, channels]."""
        for page, first in zip(pages, range(0, len(keys), PAGE), strict=False):
            for kept, given in (self.keys, keys), (self.values, values):
                part = given[first : first + PAGE]
                kept[page, layer, :, : len(part)] = part.swapaxes(0, 1)

    def discard(self, pages: Iterable[int]) -> None:
        """Give back the pages' memory, where that can be done."""
        for page in pages:
            with suppress(AttributeError, OSError):
                self._memory.madvise(mmap.MADV_DONTNEED, page * self.page_bytes, self.page_bytes)


def page_bytes(layers: int, kv_heads: int, head_width: int) -> int:
    return 4 * 2 * PAGE * layers * kv_heads * head_width
