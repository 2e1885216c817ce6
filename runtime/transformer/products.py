"""The matrix product of the plain torch layers."""

import torch.nn.functional as F
from torch import Tensor

from ..kernels.choice import has_cpu_kernel


def has_exact_product(weight: Tensor) -> bool:
    """Whether a row's product with it has the same bits in any batch."""
    if not (weight.is_cpu and has_cpu_kernel()):
        return False
    from ..kernels.cpu.dots import TYPES

    return weight.dtype in TYPES


def product(x: Tensor, weight: Tensor) -> Tensor:
    """``x @ weight.T``, in the type of ``x``."""
    if has_exact_product(weight):
        from ..kernels.cpu.dots import dots

        return dots(x, weight).to(x.dtype)
    return F.linear(x, weight.to(x.dtype))
