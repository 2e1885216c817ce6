"""Chained launches: on Hopper and later, a kernel starts while the one before it is finishing.

A chained kernel must call ``gdc_wait`` before it touches anything that its predecessors read or
write. Weights and the pass's plan are not among those, so it may load them first.
"""

from functools import cache

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@cache
def chained(device: torch.device) -> dict[str, bool]:
    """The launch arguments of a kernel that has a ``CHAIN`` parameter."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (9, 0):
        return {"CHAIN": True, "launch_pdl": True}
    return {"CHAIN": False}


@triton.jit
def release_next(CHAIN: tl.constexpr) -> None:
    if CHAIN:
        gdc_launch_dependents()


@triton.jit
def await_previous(CHAIN: tl.constexpr) -> None:
    if CHAIN:
        gdc_wait()


@triton.jit
def prefetch(addresses: tl.tensor, BYTES: tl.constexpr) -> None:
    """Start moving ``BYTES`` at each address into L2, and do not wait for them."""
    tl.inline_asm_elementwise(
        "cp.async.bulk.prefetch.L2.global [$1], $2; // $0",
        "=r,l,r",
        [addresses, tl.full(addresses.shape, BYTES, tl.int32)],
        dtype=tl.int32,
        is_pure=False,
        pack=1,
    )
