"""Chooses the kernels that a network runs on: fused ones where they work, or else plain torch.

Torch is imported only once the fused CPU kernel has been ruled out.
"""

import functools
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple

from ..devices.placement import Placement, is_cpu
from ..networks.sentence import SentenceLayers
from ..networks.whole.kernels import Kernels
from ..networks.whole.passes import Network
from ..networks.whole.runner import Runner, SlicedRunner

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@functools.cache
def has_cpu_kernel() -> bool:
    """Whether the fused kernel was compiled. Says so, once, if it was not."""
    try:
        from .cpu import _kernel  # noqa: F401
    except ImportError as error:
        log.warning(
            "The fused CPU kernel is not built, so Legato runs on plain torch: slower, and equal "
            "to a one-shot decode only up to rounding. Install Legato again with a plain `pip "
            "install`, which builds the kernel and needs no compiler (%s).",
            error,
        )
        return False
    return True


def has_triton(device: "torch.device") -> bool:
    """Whether the Triton kernels run on this device. Says why, once, if a GPU cannot run them."""
    return device.type == "cuda" and _runs_triton(device.index or 0)


@functools.cache
def _runs_triton(index: int) -> bool:
    import torch

    from .obstacles import triton_obstacle

    if obstacle := triton_obstacle(torch.device("cuda", index)):
        log.warning(
            "Legato runs on plain torch on this GPU: slower, and equal to a one-shot decode only "
            "up to rounding. %s",
            obstacle,
        )
    return obstacle is None


def device_name(placement: Placement) -> str:
    """For networks that need no torch on the fused CPU kernel. Anywhere else it sets torch up."""
    return "cpu" if is_cpu(placement.chosen_name) and has_cpu_kernel() else str(placement.device)


def packed(build: Callable[[str, *Arguments], T], device: str, *arguments: *Arguments) -> T:
    """``build(device, *arguments)``, from the disk's cache if it is for the fused CPU kernel."""
    if is_cpu(device) and has_cpu_kernel():
        from .cpu.cache import cached

        return cached(build, device, *arguments)
    return build(device, *arguments)


def choose_sentence_layers() -> SentenceLayers:
    if has_cpu_kernel():
        from .cpu.sentence import FusedSentenceLayers

        return FusedSentenceLayers()
    from ..networks.sentence_plain import PlainSentenceLayers

    return PlainSentenceLayers()


def choose_whole_kernels(device: "torch.device | str") -> Kernels:
    if is_cpu(device) and has_cpu_kernel():
        from .cpu.whole import CpuKernels

        return CpuKernels()
    import torch

    from ..networks.whole.plain import PlainKernels

    if has_triton(device := torch.device(device)):
        from .cuda.whole import CudaKernels

        return CudaKernels(device)
    return PlainKernels(device)


def choose_runner(network: Network, kernels: Kernels) -> Runner:
    if kernels.batches:
        from .cuda.whole_runner import BatchRunner

        return BatchRunner(network, kernels)
    return SlicedRunner(network, kernels)
