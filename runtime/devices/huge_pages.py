"""Memory for weights on a CPU."""

import contextlib
import mmap
import sys

import numpy as np
from numpy.typing import NDArray

_HUGE_PAGE = 2 << 20


def huge_pages(size: int) -> NDArray[np.uint8]:
    """So many zeroed bytes, which begin on a page.

    A pass streams through all the weights, and on ordinary pages it would miss the address cache
    every four kilobytes.
    """
    # Windows has no fork to keep it from, and would charge for a private copy twice.
    access = mmap.ACCESS_WRITE if sys.platform == "win32" else mmap.ACCESS_COPY
    memory = mmap.mmap(-1, size + _HUGE_PAGE, access=access)
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    block = np.frombuffer(memory, np.uint8)
    return block[-block.ctypes.data % _HUGE_PAGE :][:size]
