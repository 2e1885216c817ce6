"""Gives the memory of a model that nothing refers to any more back to the system."""

import ctypes
import gc
import sys


def collect() -> None:
    """Every thread of the process waits for this, for about a tenth of a second with torch."""
    # A model is full of cycles, and a server hides all that it starts with from the collector.
    was_frozen = gc.get_freeze_count() > 0
    gc.unfreeze()
    gc.collect()
    if was_frozen:
        gc.freeze()


def return_free_memory() -> None:
    """Torch and the C library both keep what is freed, for their own later use."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    trim_heap()


def trim_heap() -> None:
    """Only glibc can."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
