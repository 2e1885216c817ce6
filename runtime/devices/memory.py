"""What a GPU has free, and the bound on what Legato takes of it."""

import psutil
import torch


def free_memory(device: torch.device) -> int:
    """The bytes that tensors could still take."""
    # An integrated GPU uses the host's memory, and its driver counts the file cache as taken.
    if torch.cuda.get_device_properties(device).is_integrated:
        return int(psutil.virtual_memory().available)
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def bound_memory(device: str, size: int) -> None:
    """Past this, torch gives back what it has cached and then fails, whatever was planned."""
    total = torch.cuda.get_device_properties(device).total_memory
    torch.cuda.set_per_process_memory_fraction(min(size / total, 1.0), torch.device(device).index)
