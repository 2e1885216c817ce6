"""Settings for a whole process whose only job is to serve."""

import ctypes
import gc
import sys
from contextlib import suppress

from ...runtime.devices.reclaim import trim_heap
from .signals import stop_if_the_window_closes

# The engine thread and the event loop share the GIL. At the default of 5 ms, each handover
# between them could cost that long, and a first chunk needs several. Windows would round
# less than a millisecond down to nothing, and spin.
_SWITCH_SECONDS = 0.001 if sys.platform == "win32" else 0.0005
# Python's 700 would have a server with many streams collect hundreds of times a second.
_YOUNG_OBJECTS = 10_000
# macOS states no limit, and refuses to be asked for none.
_MOST_FILES_ON_MACOS = 10_240


def tune_process() -> None:
    """Call once the models are warm."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A full collection would otherwise walk all of torch's objects while every stream waits.
    gc.collect()
    gc.freeze()
    trim_heap()
    gc.set_threshold(_YOUNG_OBJECTS)
    stop_if_the_window_closes()
    if sys.platform == "win32":
        ctypes.windll.winmm.timeBeginPeriod(1)  # or every timed wait could last 15.6 ms
    else:
        import resource

        # The usual soft limits, of 256 or 1,024 files, are below the connection limit.
        now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(now, min(most, _MOST_FILES_ON_MACOS)) if sys.platform == "darwin" else most
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
