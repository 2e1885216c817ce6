"""The structs of kernel.h as numpy records, and the memory that they point into."""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....errors import BadOptionError
from ...devices.huge_pages import huge_pages
from ...networks.sentence import Floats
from . import _kernel
from ._kernel import address as address

_BLOCK_BYTES = 32 << 20


def words(names: str) -> list[tuple[str, Any]]:
    return [(name, np.int64) for name in names.split()]


_VIEW = np.dtype(words("data stride origin length"))
CONV = np.dtype(
    [
        *words("weights bias alpha gain zeros"),
        *words("taps first_tap dilation depth columns gate activation method"),
        ("spans", np.int64, 2),
        ("slope", np.float64),
        ("scale", np.float64),
        ("restores", np.float64, 2),
        ("views", _VIEW, 3),  # the source, then the addends
        ("outputs", np.int64, 2),
        ("rings", np.int64, 2),
        *words("capacity origin start stop centres"),
        ("epsilon", np.float64),
        *words("heads lookback slots keys"),
    ]
)
NORM = np.dtype(
    [
        *words("x addend gamma beta weights bias y rows channels taps dilation gelu"),
        ("epsilon", np.float64),
    ]
)
ATTENTION = np.dtype(words("qkv relative_keys relative_values y rows heads width window"))


class Isa(NamedTuple):
    number: int
    name: str
    lanes: int

    @property
    def has_integers(self) -> bool:
        """Whether it multiplies 16-bit integers faster than it does floats."""
        return self.name in ("avx512vnni", "avx2")


def choose_isa() -> Isa:
    """The fastest instruction set, unless ``LEGATO_CPU_ISA`` names another."""
    isas = {name: Isa(n, name, lanes) for n, (name, lanes) in enumerate(_kernel.instruction_sets())}
    name = os.environ.get("LEGATO_CPU_ISA") or next(iter(isas))
    if name not in isas:
        raise BadOptionError("LEGATO_CPU_ISA", f"this processor runs {', '.join(isas)}")
    return isas[name]


def numbered(layout: np.dtype[Any]) -> NDArray[Any]:
    """A record in which each field holds its own place, counted in 64-bit words."""
    return np.arange(layout.itemsize // 8, dtype=np.int64).view(layout)


class Job:
    """A record with its constant fields filled in, and the arrays that it points into.

    It can be pickled, and then points to wherever its arrays have been read back.
    """

    def __init__(self, layout: np.dtype[Any]) -> None:
        self.record = np.zeros(1, layout)
        self._arrays: dict[str, NDArray[Any]] = {}

    def __setitem__(self, field: str, value: Any) -> None:
        self.record[field] = value

    def point(self, field: str, array: NDArray[Any]) -> None:
        self._arrays[field], self.record[field] = array, address(array)

    def filled(self, places: NDArray[np.int64], *values: int) -> NDArray[np.int64]:
        """A copy with those words set. Setting fields by name takes as long as a small layer."""
        job = self.record.view(np.int64).copy()
        job[places] = values
        return job

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.record, self._arrays = state["record"].copy(), {}
        for field, array in state["_arrays"].items():
            self.point(field, array)


class Arena:
    """Zeroed memory on huge pages, in cache-line-aligned pieces that live as long as it does."""

    def __init__(self) -> None:
        self._blocks: list[Floats] = []
        self._free: Floats = np.empty(0, np.float32)

    def zeros(self, count: int) -> Floats:
        padded = -(-count // 16) * 16
        if padded > len(self._free):
            self._free = huge_pages(max(4 * padded, _BLOCK_BYTES)).view(np.float32)
            self._blocks.append(self._free)
        piece, self._free = self._free[:count], self._free[padded:]
        return piece

    def hold(self, array: ArrayLike) -> Floats:
        """A flat copy of an array."""
        array = np.asarray(array)
        piece = self.zeros(array.size)
        piece.reshape(array.shape)[...] = array
        return piece

    def keep(self, array: ArrayLike) -> int:
        """Copy an array in and return its address."""
        return address(self.hold(array))
