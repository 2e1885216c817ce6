"""The job of dots.h, on torch's tensors."""

import numpy as np
import torch
from torch import Tensor

from . import _kernel
from .records import address, choose_isa, words

_DOTS = np.dtype(words("x weights y rows columns depth type"))
# In the order of rowwise_jobs.h.
TYPES = torch.float32, torch.float16, torch.bfloat16, torch.int8


def dots(x: Tensor, weight: Tensor) -> Tensor:
    """``x @ weight.T`` in float32. A row has the same bits in any batch, on any threads."""
    (columns, depth), kind = weight.shape, TYPES.index(weight.dtype)
    rows = x.float().contiguous().view(len(x), depth).numpy()
    weights, y = weight.contiguous().view(torch.uint8).numpy(), np.empty((len(x), columns), "f4")
    job = address(rows), address(weights), address(y), len(x), columns, depth, kind
    _kernel.dot(choose_isa().number, np.array([job], _DOTS), torch.get_num_threads())
    return torch.from_numpy(y)
