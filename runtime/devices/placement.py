"""Where a model runs."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a model runs. ``dtype`` is the generator's; ``None`` leaves it to the family."""

    device: torch.device
    dtype: torch.dtype | None = None
    # The 8-bit type of a transformer's weights, if they are to have one.
    quantization: torch.dtype | None = None
