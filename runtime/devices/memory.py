"""What a GPU has free, and what to tell someone whose model does not fit."""

from collections.abc import Mapping

import psutil
import torch

from ...errors import ModelError
from .shortage import FIXES

GIB = 1 << 30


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
            f"{free / GIB:.1f} GiB free: {FIXES}{advice and '; '}{advice}"
        )
