"""Recognises that memory ran out, whichever library says so."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import ModelError

FIXES = "stop what else uses it, load fewer models, or choose another --device"

# Only torch's own GPU allocator raises a type of its own. The driver, cuBLAS, cuDNN, Triton and
# the CPU allocator all raise RuntimeError.
_SHORTAGE = re.compile(r"out of memory|_ALLOC\w*_FAILED|can't allocate memory", re.IGNORECASE)


def ran_out(error: BaseException | None) -> bool:
    """Whether memory ran out. A graph capture that is cut short raises a second error on top."""
    if error is None:
        return False
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or (isinstance(error, RuntimeError) and bool(_SHORTAGE.search(str(error))))
        or ran_out(error.__context__)
    )


@contextmanager
def fitting(name: str, device: str) -> Iterator[None]:
    """Around loading or warming up a model: running out of memory ends as one line."""
    try:
        yield
    except Exception as error:
        if not ran_out(error):
            raise
        # The frames hold the very tensors that filled the device.
        traceback.clear_frames(error.__traceback__)
        where = "the device" if device == "auto" else device
        raise ModelError(f"{where} ran out of memory while starting {name}: {FIXES}") from None
