"""Takes a description's weights to torch."""

import numpy as np
import torch
from torch import Tensor

from .layers import Floats


def on_device(values: Floats, device: torch.device) -> Tensor:
    """A contiguous copy in float32."""
    return torch.from_numpy(np.asarray(values).astype(np.float32, order="C")).to(device)
