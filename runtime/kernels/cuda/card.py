"""What a GPU offers to the choice of tiles."""

from functools import cache
from typing import Any, NamedTuple

import torch


class Card(NamedTuple):
    cores: int
    shared_bytes: int
    # Whether it has the tensor memory accelerator, which copies whole tiles.
    has_tma: bool


@cache
def card_of(device: torch.device) -> Card:
    if device.type != "cuda":
        return Card(2, 227 << 10, True)  # Triton's interpreter
    card: Any = torch.cuda.get_device_properties(device)  # its stub lacks the shared memory
    return Card(card.multi_processor_count, card.shared_memory_per_block_optin, card.major >= 9)
