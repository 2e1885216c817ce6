"""The smallest kernel, to learn whether Triton can build and launch one on this machine."""

import torch
import triton
import triton.language as tl


@triton.jit
def _mark(flag: tl.tensor) -> None:
    tl.store(flag, 1)


def probe(device: torch.device) -> None:
    """Raise whatever keeps Triton from working."""
    flag = torch.zeros(1, dtype=torch.int32, device=device)
    with torch.cuda.device_of(flag):
        _mark[(1,)](flag)
    if not flag.item():
        raise RuntimeError("a test kernel did not run")
