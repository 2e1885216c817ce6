"""Runs work that is not speech on the time that the engine leaves over."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_NICENESS = 10


def in_background(work: Callable[[], T]) -> T:
    """Wait for ``work``. It gets a thread of its own, since a lowered priority cannot be raised.

    It must not call the C kernel, which the engine would then have to wait for.
    """
    with ThreadPoolExecutor(1, "background", _lower_priority) as pool:
        return pool.submit(work).result()


def _lower_priority() -> None:
    """Only on Linux is niceness a thread's own. The threads that this one starts inherit it."""
    if sys.platform == "linux":
        with suppress(OSError):
            own = threading.get_native_id()
            os.setpriority(os.PRIO_PROCESS, own, os.getpriority(os.PRIO_PROCESS, own) + _NICENESS)
