"""Causal attention for a packed row whose sequences live in a paged cache."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.choice import has_triton
from .ops import Store
from .pages import PAGE
from .places import Places


class PagedAttention:
    """The attention of one pass. ``table[slot]`` lists a sequence's pages.

    The first ``openings[slot]`` tokens of a sequence all see each other, so they come in one pass.
    """

    def __init__(
        self, cache: Tensor, table: Tensor, places: Places, openings: Tensor | None = None
    ) -> None:
        self._table, self._places, self._openings = table, places, openings
        self.store = Store(cache, self._rows(places.slots, places.positions, places.prefixes))
        self._runs = None if has_triton(cache.device) else self._find_runs()

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Keys and values are read from the cache, where the stack has just stored them."""
        return self.attend(layer, q)

    def attend(self, layer: int, q: Tensor) -> Tensor:
        cache = self.store.cache[layer]
        if self._runs is None:
            from .triton_attention import attend

            return attend(q, cache, self._table, self._places, self._openings)
        mixed = []
        for tokens, rows, seen in self._runs:
            keys, values = cache.index_select(2, rows).chunk(2)
            queries = q[None, tokens].transpose(1, 2)
            heads = (_one_by_one if q.is_cpu else _together)(queries, keys, values, seen)
            mixed.append(heads[0].transpose(0, 1))
        return torch.cat(mixed)

    def _rows(self, slots: Tensor | int, positions: Tensor, prefixes: Tensor) -> Tensor:
        stored = positions.long() + -prefixes % PAGE  # as ``gap_after`` has it
        return torch.add(stored % PAGE, self._table[slots, stored // PAGE], alpha=PAGE)

    def _find_runs(self) -> list[tuple[slice, Tensor, Tensor]]:
        """List each sequence's tokens, the cache rows that they read, and how many each sees."""
        places = self._places
        slots, lengths = torch.unique_consecutive(places.slots, return_counts=True)
        positions = places.positions.tolist()
        runs, stop = [], 0
        for slot, count in zip(slots.tolist(), lengths.tolist(), strict=True):
            stop += count
            tokens, prefix = slice(stop - count, stop), places.prefixes[stop - 1]
            seen = torch.arange(positions[stop - 1] + 1, device=slots.device)
            rows = self._rows(slot, seen, prefix * (seen >= prefix))
            counts = places.positions[tokens] + 1
            if self._openings is not None:
                counts = counts.maximum(self._openings[slot])
            runs.append((tokens, rows, counts))
        return runs


def _together(queries: Tensor, keys: Tensor, values: Tensor, seen: Tensor) -> Tensor:
    visible = torch.arange(keys.shape[2], device=keys.device) < seen[:, None]
    return F.scaled_dot_product_attention(queries, keys, values, visible, enable_gqa=True)


def _one_by_one(queries: Tensor, keys: Tensor, values: Tensor, seen: Tensor) -> Tensor:
    """A token's call is the same in a decode as in any chunk of a prompt, and so are its bits."""
    heads = [
        F.scaled_dot_product_attention(query, keys[:, :, :n], values[:, :, :n], enable_gqa=True)
        for query, n in zip(queries.unsqueeze(3).unbind(2), seen.tolist(), strict=True)
    ]
    return torch.cat(heads, dim=2)
