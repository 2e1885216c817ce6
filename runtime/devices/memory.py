"""What a GPU has free, and what to tell someone whose model does not fit."""

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import psutil
import torch

from ...errors import ModelError

GIB = 1 << 30

# Only torch's own GPU allocator raises a type of its own. The driver, cuBLAS, cuDNN, Triton and
# the CPU allocator all raise RuntimeError.
_SHORTAGE = re.compile(r"out of memory|_ALLOC\w*_FAILED|can't allocate memory", re.IGNORECASE)
_FIXES = "stop what else uses it, load fewer models, or choose another --device"


def free_memory(device: torch.device) -> int:
    """The bytes that tensors could still take."""
    # An integrated GPU uses the host's memory, and its driver counts the file cache as taken.
    if device.type != "cuda" or torch.cuda.get_device_properties(device).is_integrated:
        return int(psutil.virtual_memory().available)
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def require_memory(
    name: str, device: torch.device, parts: Mapping[str, int], advice: str = ""
) -> None:
    """Refuse a model whose ``parts`` a GPU cannot hold. A CPU can swap, so it is left to try."""
    needed = sum(parts.values())
    if device.type == "cuda" and needed > (free := free_memory(device)):
        listed = ", ".join(f"{part} {size / GIB:.1f}" for part, size in parts.items() if size)
        raise ModelError(
            f"{name} needs {needed / GIB:.1f} GiB on {device} ({listed}), which has "
            f"{free / GIB:.1f} GiB free: {_FIXES}{advice and '; '}{advice}"
        )


def ran_out(error: BaseException | None) -> bool:
    """Whether memory ran out. A graph capture that is cut short raises a second error on top."""
    if error is None:
        return False
    return (
        isinstance(error, torch.OutOfMemoryError | MemoryError)
        or (isinstance(error, RuntimeError) and bool(_SHORTAGE.search(str(error))))
        or ran_out(error.__context__)
    )


@contextmanager
def fitting(name: str, device: torch.device) -> Iterator[None]:
    """Around loading or warming up a model: running out of memory ends as one line."""
    try:
        yield
    except Exception as error:
        if not ran_out(error):
            raise
        # The frames hold the very tensors that filled the device.
        traceback.clear_frames(error.__traceback__)
        raise ModelError(f"{device} ran out of memory while starting {name}: {_FIXES}") from None
