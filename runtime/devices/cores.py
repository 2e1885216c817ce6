"""How many CPU cores this process may use, and how many the C kernel does."""

import math
import os
import sys
from functools import cache
from pathlib import Path

import psutil

_kernel_threads: int | None = None


def kernel_threads() -> int:
    """The count that was set. Until one is, it is torch's if the program has loaded torch."""
    if _kernel_threads:
        return _kernel_threads
    torch_count = getattr(sys.modules.get("torch"), "get_num_threads", None)
    count: int = torch_count() if torch_count else _cores_at_first()
    return count


def set_kernel_threads(count: int | None) -> None:
    """It holds for the whole process, since the kernel has one pool of threads."""
    global _kernel_threads
    _kernel_threads = count


def usable_cores() -> int:
    """Physical cores, as far as the affinity mask and a container's CPU quota allow."""
    if not hasattr(os, "sched_getaffinity"):
        return psutil.cpu_count(logical=False) or 1
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = len({_read(topology.format(cpu)) or cpu for cpu in os.sched_getaffinity(0)})
    version_1 = "/sys/fs/cgroup/cpu/cpu.cfs_{}_us"
    limit = _read("/sys/fs/cgroup/cpu.max") or " ".join(
        _read(version_1.format(part)) for part in ("quota", "period")
    )
    match limit.split():
        case [quota, period] if quota.isdigit():
            return max(min(cores, math.floor(int(quota) / int(period))), 1)
    return cores


_cores_at_first = cache(usable_cores)


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
