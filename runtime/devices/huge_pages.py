"""Memory for weights and caches on a CPU."""

import contextlib
import mmap
import sys

import numpy as np
from numpy.typing import NDArray

_HUGE_PAGE = 2 << 20


def map_zeros(size: int) -> mmap.mmap:
    """So many bytes, which take memory only once they are touched, and then in huge pages.

    A pass streams through all the weights, and on ordinary pages it would miss the address cache
    every four kilobytes.
    """
    # Windows has no fork to keep it from, and would charge for a private copy twice.
    access = mmap.ACCESS_WRITE if sys.platform == "win32" else mmap.ACCESS_COPY
    memory = mmap.mmap(-1, size, access=access)
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def huge_pages(size: int) -> NDArray[np.uint8]:
    """So many zeroed bytes, which begin on a huge page."""
    block = np.frombuffer(map_zeros(size + _HUGE_PAGE), np.uint8)
    return block[-block.ctypes.data % _HUGE_PAGE :][:size]
