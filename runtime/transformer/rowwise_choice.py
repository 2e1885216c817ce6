"""Chooses what runs a pass. Torch is imported only if the C kernel is not built."""

from typing import Any

from ..kernels.choice import has_cpu_kernel
from ..networks.layers import Floats
from .host_cache import HostCache
from .rowwise import Rowwise


def choose_rowwise(cache: HostCache, turns: Floats | None = None) -> Rowwise[Any]:
    if has_cpu_kernel():
        from .rowwise_cpu import CpuRowwise

        return CpuRowwise(cache, turns)
    from .rowwise_plain import PlainRowwise

    return PlainRowwise(cache, turns)
