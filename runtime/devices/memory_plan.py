"""Shares a device's memory among all the models that are to be loaded, before any of them is."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import psutil

from ...errors import ModelError
from .placement import Placement
from .shortage import FIXES

GIB = 1 << 30
# What the driver keeps on a card for one process: its context and its kernels.
_DRIVER_BYTES = 3 * GIB // 4
# What caches take of the memory that weights leave, unless a bound says how much is Legato's.
_SHARE_OF_GPU, _SHARE_OF_HOST = 1 / 2, 1 / 8


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """What one model needs of its device, in bytes."""

    # By the names that a refusal gives them.
    weights: Mapping[str, int] = field(default_factory=dict)
    # Likewise, those that are loaded once, however many models name them.
    shared: Mapping[str, int] = field(default_factory=dict)
    # Activations, scratch, graphs, and the encoding of a clip.
    workspace: int = 0
    # The part that grows to serve more callers: the least that works, and the most that helps.
    least_cache: int = 0
    most_cache: int = 0
    # What a refusal suggests besides the usual.
    advice: str = ""

    def with_cache(self, size: int) -> "Memory":
        return replace(self, least_cache=size, most_cache=size)


def tensor_bytes(gpu_memory: float) -> int:
    """What a bound of so many GiB leaves for tensors."""
    return int(gpu_memory * GIB) - _DRIVER_BYTES


def plan_memory(
    needs: Mapping[str, Memory],
    placement: Placement,
    gpu_memory: float | None = None,
    beside: Collection[Memory] = (),
) -> dict[str, int]:
    """Each model's cache, in bytes. ``beside`` is what the models that are serving were given.

    Models that do not fit are refused. A CPU may swap instead, unless others are serving on it.
    """
    each, held = needs.values(), _add_up(beside)
    loaded = {name for memory in beside for name in memory.shared}
    parts = {part: size for part, size in _add_up(each).items() if part not in loaded}
    if on_gpu := bool(needs) and placement.is_gpu:
        from .memory import free_memory  # It loads torch.

        # The others take their workspace only when they are busy.
        free = max(free_memory(placement.device) - held["workspace"], 0)
    else:
        free = psutil.virtual_memory().available
    allowed = tensor_bytes(gpu_memory) - sum(held.values()) if on_gpu and gpu_memory else free
    least = parts["cache"]
    if (spare := min(free, allowed) - sum(parts.values())) < 0 and (on_gpu or beside):
        if allowed < free:
            parts |= {"driver": _DRIVER_BYTES, "models already loaded": sum(held.values())}
            limit = f"but --gpu-memory is {gpu_memory:g}: raise that, or load fewer models"
        else:
            limit = f"which has {free / GIB:.1f} GiB free: {FIXES}"
        listed = ", ".join(f"{part} {size / GIB:.1f}" for part, size in parts.items() if size)
        advice = "".join(f"; {a}" for a in sorted({need.advice for need in each}) if a)
        raise ModelError(
            f"{' with '.join(needs)} needs {sum(parts.values()) / GIB:.1f} GiB on "
            f"{placement.device if on_gpu else 'the CPU'} ({listed}), {limit}{advice}"
        )
    if not on_gpu:
        return _share(needs, int(free * _SHARE_OF_HOST))
    pool = least + spare
    if allowed >= free:
        pool = min(pool, int((pool + parts["workspace"]) * _SHARE_OF_GPU))
    return _share(needs, pool)


def _add_up(needs: Collection[Memory]) -> dict[str, int]:
    parts = {name: size for need in needs for name, size in need.shared.items()}
    for need in needs:
        for name, size in need.weights.items():
            parts[name] = parts.get(name, 0) + size
    parts["workspace"] = sum(need.workspace for need in needs)
    parts["cache"] = sum(need.least_cache for need in needs)
    return parts


def _share(needs: Mapping[str, Memory], pool: int) -> dict[str, int]:
    """Equally, except that none gets less than it needs or more than it can use."""

    def caches(level: int) -> dict[str, int]:
        return {name: max(min(level, n.most_cache), n.least_cache) for name, n in needs.items()}

    return caches(bisect_right(range(pool + 1), pool, key=lambda n: sum(caches(n).values())) - 1)
