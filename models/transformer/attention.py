"""Causal attention for a packed row whose sequences live in a paged cache."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...codecs.device import has_triton
from .ops import Store
from .pages import PAGE


class PagedAttention:
    """The attention of one pass.

    Token ``i`` is at ``positions[i]`` of the sequence whose pages are listed in
    ``table[slots[i]]``. A sequence's tokens are adjacent and in order. Slot 0 marks padding.
    """

    def __init__(self, cache: Tensor, table: Tensor, slots: Tensor, positions: Tensor) -> None:
        self._table, self._slots, self._positions = table, slots, positions
        self.store = Store(cache, self._rows(slots, positions))
        self._runs = None if has_triton(cache.device) else self._find_runs()

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Keys and values are read from the cache, where the stack has just stored them."""
        cache = self.store.cache[layer]
        if self._runs is None:
            from .triton_attention import attend

            return attend(q, cache, self._table, self._slots, self._positions)
        mixed = []
        for tokens, rows, visible in self._runs:
            keys, values = cache.index_select(2, rows).chunk(2)
            queries = q[None, tokens].transpose(1, 2)
            heads = F.scaled_dot_product_attention(queries, keys, values, visible, enable_gqa=True)
            mixed.append(heads[0].transpose(0, 1))
        return torch.cat(mixed)

    def _rows(self, slots: Tensor | int, positions: Tensor) -> Tensor:
        return torch.add(positions % PAGE, self._table[slots, positions // PAGE], alpha=PAGE)

    def _find_runs(self) -> list[tuple[slice, Tensor, Tensor]]:
        """List each sequence's tokens, the cache rows that they read, and their mask."""
        slots, counts = torch.unique_consecutive(self._slots, return_counts=True)
        positions = self._positions.tolist()
        runs, stop = [], 0
        for slot, count in zip(slots.tolist(), counts.tolist(), strict=True):
            stop += count
            tokens = slice(stop - count, stop)
            seen = torch.arange(positions[stop - 1] + 1, device=slots.device)
            runs.append((tokens, self._rows(slot, seen), seen <= self._positions[tokens, None]))
        return runs
