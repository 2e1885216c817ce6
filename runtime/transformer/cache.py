"""The memory of a paged key-value cache, which takes the size that it is given."""

import torch
from torch import Tensor

from ...errors import ModelError
from .config import StackConfig
from .pages import PAGE, pages_for

# For a pre-norm stack. The least holds one longest segment in a voice cloned from a longest clip,
# and the most holds more callers than any card can keep fed.
USEFUL_TOKENS, MOST_TOKENS = 4096, 512 * 1024


def token_bytes(config: StackConfig, dtype: torch.dtype) -> int:
    return config.layers * 2 * config.kv_heads * config.head_dim * dtype.itemsize


def allocate_cache(config: StackConfig, like: Tensor, given: int | None) -> Tensor:
    """Return [layers, 2, kv_heads, rows, head_dim]."""
    pages = cache_pages(given, token_bytes(config, like.dtype), PAGE, MOST_TOKENS)
    return like.new_empty(config.layers, 2, config.kv_heads, pages * PAGE, config.head_dim)


def cache_bytes(bytes_each: int, tokens: int) -> int:
    """The size of a cache for so many tokens, with padding's page."""
    return (pages_for(tokens) + 1) * PAGE * bytes_each


def cache_pages(given: int | None, bytes_each: int, least: int, most: int) -> int:
    """The pages that fit in ``given`` bytes, padding's included. ``None`` is room for the most."""
    needed, pages = cache_bytes(bytes_each, least), pages_for(most) + 1
    if given is None:
        return pages
    if given < needed:
        raise ModelError(
            f"the key-value cache needs {needed >> 20} MiB and has "
            f"{given >> 20}: free some memory, or load fewer models"
        )
    return min(pages, given // (PAGE * bytes_each))
