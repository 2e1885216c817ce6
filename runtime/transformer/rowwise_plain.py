"""A pass on plain torch, for when the C kernel is not built. A batch then changes the rounding."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from ..devices.work import Work
from ..networks.layers import Floats
from .host_cache import HostCache
from .pages import PAGE, gap_after
from .rowwise import After, Rowwise, Sequences, Value

_AFTER: dict[After, Callable[[Tensor], Tensor]] = {
    "nothing": lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "tanh_gelu": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}


class PlainRowwise(Rowwise[Tensor]):
    def __init__(self, cache: HostCache | None = None, turns: Floats | None = None) -> None:
        super().__init__(cache, turns)
        # Each takes the pass's sequences and then its operands. The flag says that it is narrowed.
        self._steps: list[tuple[Callable[..., Tensor], Sequence[Value], Value, bool]] = []

    def matrix(self, weight: NDArray[Any], *, octets: bool = False) -> Tensor:
        """Torch has no quicker product in 8 bits, so the weights stay whole."""
        return torch.from_numpy(weight.astype(np.float32))

    def product(
        self,
        x: Value,
        matrix: Tensor,
        bias: Floats | None = None,
        after: After = "nothing",
        add: Value | None = None,
    ) -> Value:
        shift = None if bias is None else torch.tensor(bias)

        def step(_: Sequences, x: Tensor, addend: Tensor | float = 0.0) -> Tensor:
            return _AFTER[after](F.linear(x, matrix, shift)) + addend

        return self._add(step, len(matrix), x, *([add] if add else []))

    def norm(self, x: Value, gain: Floats, bias: Floats, epsilon: float) -> Value:
        affine = torch.tensor(gain), torch.tensor(bias)
        return self._add(lambda _, x: F.layer_norm(x, gain.shape, *affine, epsilon), x.width, x)

    def multiply_add(self, x: Value, factor: Value, addend: Value) -> Value:
        return self._add(lambda _, x, a, b: x * a + b, x.width, x, factor, addend)

    def store(self, qkv: Value, layer: int) -> None:
        cache, heads = self._heads(qkv)

        def step(sequences: Sequences, x: Tensor) -> Tensor:
            slots, positions, _, prefixes = sequences.places.T
            keys, values = x.view(len(x), -1, cache.head_width)[:, heads:].chunk(2, dim=1)
            pages, tokens = _cells(sequences.table, slots, positions, prefixes)
            cache.keys[pages, layer, :, tokens] = self._turned(keys, positions).numpy()
            cache.values[pages, layer, :, tokens] = values.numpy()
            return x

        self._add(step, qkv.width, qkv)

    def attend(self, qkv: Value, layer: int) -> Value:
        cache, heads = self._heads(qkv)

        def step(sequences: Sequences, x: Tensor) -> Tensor:
            places = sequences.places[: len(x)]
            queries = self._turned(x.view(len(x), -1, cache.head_width)[:, :heads], places[:, 1])
            y = torch.empty_like(queries)
            for slot in np.unique(places[:, 0]):
                rows = np.flatnonzero(places[:, 0] == slot)
                seen, prefix = places[rows, 2:3], places[rows[0], 3]
                pages, tokens = _cells(sequences.table, slot, np.arange(seen.max()), prefix)
                held = (each[pages, layer, :, tokens] for each in (cache.keys, cache.values))
                q, k, v = (t.transpose(0, 1) for t in (queries[rows], *map(torch.tensor, held)))
                mask = torch.from_numpy(np.arange(len(pages)) < seen)
                y[rows] = F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True).transpose(
                    0, 1
                )
            return y.flatten(1)

        return self._add(step, heads * cache.head_width, qkv)

    def run(
        self,
        inputs: Sequence[NDArray[Any]],
        sequences: Sequences | None = None,
        kept: int | None = None,
    ) -> Work[list[Floats]]:
        held = {
            value.number: torch.from_numpy(given.astype(np.float32))
            for value, given in zip(self._inputs, inputs, strict=True)
        }
        for step, operands, result, narrowed in self._steps:
            rows = kept if narrowed else None
            given = (held[v.number][:rows, v.first : v.first + v.width] for v in operands)
            none = torch.empty(0, result.width)
            held[result.number] = none if rows == 0 else step(sequences, *given)
            yield
        return [held[value.number][:kept].numpy() for value in self._outputs]

    def _add(self, step: Callable[..., Tensor], width: int, *operands: Value) -> Value:
        self._steps.append((step, operands, result := self._new(width), self._narrowed))
        return result

    def _turned(self, heads: Tensor, positions: NDArray[np.int32]) -> Tensor:
        if self._turns is None:
            return heads
        pairs = torch.view_as_complex(torch.unflatten(heads, -1, (-1, 2)).contiguous())
        turns = torch.view_as_complex(torch.from_numpy(self._turns[positions]))
        return torch.view_as_real(pairs * turns[:, None]).flatten(-2)


def _cells(table: NDArray[np.int32], slots: Any, positions: Any, prefixes: Any) -> tuple[Any, Any]:
    """The page of each token, and its place there."""
    numbers, tokens = np.divmod(positions + (positions >= prefixes) * gap_after(prefixes), PAGE)
    return table[slots, numbers], tokens
