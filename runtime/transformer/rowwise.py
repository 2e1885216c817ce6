"""A transformer's pass on a CPU, written down once and then run for any batch. It needs no torch.

Each row is a token, and rows meet only in attention. So on the C kernel a row's result has the same
bits in any batch, on any number of threads. All arithmetic is in float32.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..devices.work import Work
from ..networks.layers import Floats
from .host_cache import HostCache

After: TypeAlias = Literal["nothing", "relu", "gelu", "tanh_gelu", "silu"]
MatrixT = TypeVar("MatrixT")


class Value(NamedTuple):
    """Stands for [rows, width] numbers that a pass will hold."""

    number: int
    width: int
    # Its first column, if it is part of a wider one.
    first: int = 0

    def split(self, width: int) -> list["Value"]:
        """Its parts, which only ``multiply_add`` takes, as its factor or its addend."""
        return [Value(self.number, width, first) for first in range(0, self.width, width)]


class Sequences(NamedTuple):
    """Where the rows of a pass stand."""

    # [slots, pages]: where each sequence is kept.
    table: NDArray[np.int32]
    # [rows, 4]: the row's slot, its position, the tokens that it sees, and the length of its
    # sequence's shared prefix, after which a new page begins.
    places: NDArray[np.int32]


class Rowwise(ABC, Generic[MatrixT]):
    """Each method before ``finish`` adds an operation, and returns what stands for its result."""

    def __init__(self, cache: HostCache | None = None, turns: Floats | None = None) -> None:
        """``turns`` is for rotary positions: [positions, pairs of channels, cosine and sine]."""
        self._cache, self._turns = cache, turns
        self._widths: list[int] = []
        self._inputs: list[Value] = []
        self._outputs: Sequence[Value] = ()
        self._narrowed = False

    def input(self, width: int) -> Value:
        self._inputs.append(self._new(width))
        return self._inputs[-1]

    def narrow(self) -> None:
        """From here on only the rows that are kept matter, since the cache has all it needs."""
        self._narrowed = True

    @abstractmethod
    def matrix(self, weight: NDArray[Any], *, octets: bool = False) -> MatrixT:
        """Take [columns, depth], to be kept in its own type or in 8 bits."""

    @abstractmethod
    def product(
        self,
        x: Value,
        matrix: MatrixT,
        bias: Floats | None = None,
        after: After = "nothing",
        add: Value | None = None,
    ) -> Value:
        """``after(x @ matrix.T + bias) + add``."""

    @abstractmethod
    def norm(self, x: Value, gain: Floats, bias: Floats, epsilon: float) -> Value: ...

    @abstractmethod
    def multiply_add(self, x: Value, factor: Value, addend: Value) -> Value: ...

    @abstractmethod
    def store(self, qkv: Value, layer: int) -> None:
        """Put the keys and values in the cache. They follow the queries, and may be fewer."""

    @abstractmethod
    def attend(self, qkv: Value, layer: int) -> Value: ...

    def finish(self, *outputs: Value) -> None:
        self._outputs = outputs

    @abstractmethod
    def run(
        self,
        inputs: Sequence[NDArray[Any]],
        sequences: Sequences | None = None,
        kept: int | None = None,
    ) -> Work[list[Floats]]:
        """The first ``kept`` rows' outputs. An input that only they read may end with them."""

    def _new(self, width: int) -> Value:
        self._widths.append(width)
        return Value(len(self._widths) - 1, width)

    def _heads(self, qkv: Value) -> tuple[HostCache, int]:
        """The cache, and how many heads of queries there are."""
        assert self._cache is not None
        return self._cache, qkv.width // self._cache.head_width - 2 * self._cache.kv_heads


def rotary_turns(positions: int, head_width: int, base: float) -> Floats:
    """The angles are rounded to float32 at each step, as torch's are."""
    exponents = np.arange(head_width // 2, dtype=np.float32) * np.float32(
        -np.log(base) * 2 / head_width
    )
    rates = np.exp(exponents, dtype=np.float64).astype(np.float32)
    angles = (np.arange(positions, dtype=np.float32)[:, None] * rates).astype(np.float64)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).astype(np.float32)
