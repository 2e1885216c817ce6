"""Settings for a whole process whose only job is to serve."""

import gc
import sys
from contextlib import suppress

from ...runtime.devices.reclaim import trim_heap

# The engine thread and the event loop share the GIL. At the default of 5 ms, each handover
# between them could cost that long, and a first chunk needs several.
_SWITCH_SECONDS = 0.0005
# Python's 700 would have a server with many streams collect hundreds of times a second.
_YOUNG_OBJECTS = 10_000


def tune_process() -> None:
    """Call once the models are warm."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A full collection would otherwise walk all of torch's objects while every stream waits.
    gc.collect()
    gc.freeze()
    trim_heap()
    gc.set_threshold(_YOUNG_OBJECTS)
    if sys.platform != "win32":
        import resource

        # The usual soft limit of 1,024 files is below the connection limit.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
