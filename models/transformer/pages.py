"""The paged key-value cache: its memory, who holds which page, and the shared prefixes."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from ...codecs.memory import free_memory
from ...errors import ModelError
from .config import StackConfig

PAGE = 64  # tokens
# The least cache worth starting with: one longest segment in a voice cloned from a longest clip.
USEFUL_TOKENS = 4096

# The rest is left for the codec and for models that are loaded later.
_SHARE_OF_FREE_GPU_MEMORY = 0.5
_SHARE_OF_FREE_HOST_MEMORY = 0.125


def token_bytes(config: StackConfig, dtype: torch.dtype) -> int:
    return config.layers * 2 * config.kv_heads * config.head_dim * dtype.itemsize


def allocate_cache(config: StackConfig, like: Tensor, max_tokens: int) -> Tensor:
    """Take a share of the free memory as [layers, 2, kv_heads, rows, head_dim]."""
    share = _SHARE_OF_FREE_GPU_MEMORY if like.is_cuda else _SHARE_OF_FREE_HOST_MEMORY
    budget = int(free_memory(like.device) * share)
    pages = min(max_tokens, budget // token_bytes(config, like.dtype)) // PAGE
    if pages < 2:
        raise ModelError(f"no memory is left on {like.device} for the key-value cache; free some")
    return like.new_empty(config.layers, 2, config.kv_heads, pages * PAGE, config.head_dim)


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


class Pages:
    """Counts the holders of each page. Page 0 is never lent: padding tokens write there.

    Remembered prefixes hold at most a quarter of the pages, and give way to any sequence.
    """

    def __init__(self, count: int) -> None:
        self.capacity = count - 1
        self._free = list(range(count - 1, 0, -1))
        self._holders = [0] * count
        self._prefixes: OrderedDict[Hashable, Sequence[int]] = OrderedDict()
        self._remembered = 0

    @property
    def free(self) -> int:
        return len(self._free)

    def claim(self, count: int, prefix: Hashable) -> tuple[list[int], int] | None:
        """Lend ``count`` pages and say how many already hold ``prefix``; ``None`` if too few."""
        shared = self._prefixes.get(prefix, ())
        if shared:
            self._prefixes.move_to_end(prefix)
        needed = count - len(shared)
        if needed > self.free:
            for key in [key for key in self._prefixes if key != prefix]:
                if needed > self.free and self._holders[self._prefixes[key][0]] == 1:
                    self.forget(key)
        if needed > self.free:
            return None
        pages = [*shared, *(self._free.pop() for _ in range(needed))]
        self._hold(pages)
        return pages, len(shared)

    def release(self, pages: Sequence[int]) -> None:
        for page in pages:
            self._holders[page] -= 1
            if not self._holders[page]:
                self._free.append(page)

    def remember(self, prefix: Hashable, pages: Sequence[int]) -> None:
        """Keep full pages, which nobody writes again, for sequences that start the same way."""
        limit = self.capacity // 4
        if prefix in self._prefixes or not 0 < len(pages) <= limit:
            return
        self._hold(pages)
        self._prefixes[prefix] = pages
        self._remembered += len(pages)
        while self._remembered > limit:
            self.forget(next(iter(self._prefixes)))

    def forget(self, prefix: Hashable) -> None:
        pages = self._prefixes.pop(prefix, ())
        self._remembered -= len(pages)
        self.release(pages)

    def _hold(self, pages: Sequence[int]) -> None:
        for page in pages:
            self._holders[page] += 1
