"""Where Windows' files differ from those of other systems."""

import os
import sys
import time
from collections.abc import Callable

_BUSY_SECONDS, _RETRY_SECONDS = 5.0, 0.01


def once_free(change: Callable[[], object]) -> None:
    """Replace or delete a file. Windows refuses while a reader, or a virus scanner, has it open."""
    deadline = time.perf_counter() + _BUSY_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError:
            if sys.platform != "win32" or time.perf_counter() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


def changed_ns(status: os.stat_result) -> int:
    """When a file last changed. On Windows, ``st_ctime`` is when its name was first used."""
    return status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns
