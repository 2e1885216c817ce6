"""The paged key-value cache: its memory, who holds which page, and the shared prefixes."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from ...errors import ModelError
from ..devices.memory import free_memory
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
    pages = affordable_pages(like.device, token_bytes(config, like.dtype), max_tokens)
    return like.new_empty(config.layers, 2, config.kv_heads, pages * PAGE, config.head_dim)


def affordable_pages(device: torch.device, bytes_each: int, max_tokens: int, least: int = 2) -> int:
    share = _SHARE_OF_FREE_GPU_MEMORY if device.type == "cuda" else _SHARE_OF_FREE_HOST_MEMORY
    pages = min(max_tokens, int(free_memory(device) * share) // bytes_each) // PAGE
    if pages < least:
        raise ModelError(f"no memory is left on {device} for the key-value cache; free some")
    return pages


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


def gap_after(prefix: int) -> int:
    """The rows that a prefix of so many tokens leaves unused in its last page.

    What follows begins a new page, so that the whole prefix can be shared and none of it copied.
    """
    return -prefix % PAGE


class Pages:
    """Counts the sequences that hold each page. Page 0 is never lent: padding tokens write there.

    Remembered prefixes hold at most a quarter of the pages, and give way to any sequence.
    """

    def __init__(self, count: int) -> None:
        self.capacity = count - 1
        # The pages that a sequence holds, or several.
        self.lent = 0
        self._free = list(range(count - 1, 0, -1))
        self._holders = [0] * count
        self._prefixes: OrderedDict[Hashable, Sequence[int]] = OrderedDict()
        self._remembered: set[int] = set()

    @property
    def free(self) -> int:
        return len(self._free)

    def claim(
        self, count: int, prefix: Hashable = None, leaving: int = 0
    ) -> tuple[list[int], bool] | None:
        """Lend ``count`` pages and say whether the first of them already hold ``prefix``.

        ``None`` means that fewer than ``leaving`` would be left.
        """
        shared = self._prefixes.get(prefix, ())
        needed = count - len(shared)
        newly_lent = needed if shared and self._holders[shared[0]] else count
        if self.lent + newly_lent + leaving > self.capacity:
            return None
        self._hold(shared)
        if shared:
            self._prefixes.move_to_end(prefix)
        while needed > self.free:
            self.forget(next(k for k, held in self._prefixes.items() if not self._holders[held[0]]))
        own = [self._free.pop() for _ in range(needed)]
        self._hold(own)
        return [*shared, *own], bool(shared)

    def release(self, pages: Sequence[int]) -> None:
        for page in pages:
            self._holders[page] -= 1
            if not self._holders[page]:
                self.lent -= 1
                if page not in self._remembered:
                    self._free.append(page)

    def remember(self, prefix: Hashable, pages: Sequence[int]) -> None:
        """Keep pages that nobody writes again, for sequences that start the same way."""
        limit = self.capacity // 4
        if prefix in self._prefixes or not 0 < len(pages) <= limit:
            return
        self._prefixes[prefix] = pages
        self._remembered.update(pages)
        while len(self._remembered) > limit:
            self.forget(next(iter(self._prefixes)))

    def forget(self, prefix: Hashable) -> None:
        pages = self._prefixes.pop(prefix, ())
        self._remembered.difference_update(pages)
        self._free += [page for page in pages if not self._holders[page]]

    def _hold(self, pages: Sequence[int]) -> None:
        for page in pages:
            self.lent += not self._holders[page]
            self._holders[page] += 1
