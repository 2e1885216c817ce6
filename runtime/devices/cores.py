"""How many CPU cores this process may use."""

import math
import os
from pathlib import Path

import psutil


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


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
