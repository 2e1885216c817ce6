"""What each team has had of each model, over all of a server's front ends."""

import ctypes
import multiprocessing
import threading
from bisect import bisect_left
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..voices.names import OWNER

OUTCOMES = ("opened", "completed", "refused", "cancelled", "failed", "truncated")
COUNTS = (*OUTCOMES, "underruns", "audio_seconds", "characters")
STAGES = ("queue", "frontend", "generate", "decode")
# The upper edges of the buckets that times are counted in. One more bucket takes the rest.
EDGES = (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)
# Reloads bring new names without end, so a front end counts only so many pairs of them apart.
MOST_SERIES = 1024

# A histogram is its buckets, and then its sum.
_HISTOGRAM = len(EDGES) + 2
_COLUMNS = {name: n for n, name in enumerate(COUNTS)} | {
    name: len(COUNTS) + n * _HISTOGRAM for n, name in enumerate((*STAGES, "first_audio"))
}
_WIDTH = max(_COLUMNS.values()) + _HISTOGRAM
_ENTRY = np.dtype([("model", "S256"), ("team", "S256"), ("cells", float, _WIDTH)])
_ROW = np.dtype([("used", np.int64), ("entries", _ENTRY, MOST_SERIES)])


class Labels(NamedTuple):
    model: str
    team: str


OTHERS = Labels("(other)", "(other)")


class Series:
    """The counts and histograms of one model and team."""

    def __init__(self, cells: NDArray[np.float64] | None = None) -> None:
        self.cells = np.zeros(_WIDTH) if cells is None else cells
        self._lock = threading.Lock()

    def __getitem__(self, name: str) -> float:
        return float(self.cells[_COLUMNS[name]])

    def add(self, name: str, amount: float = 1) -> None:
        with self._lock:
            self.cells[_COLUMNS[name]] += amount

    def observe(self, name: str, seconds: float) -> None:
        with self._lock:
            self.cells[_COLUMNS[name] + bisect_left(EDGES, seconds)] += 1
            self.cells[_COLUMNS[name] + _HISTOGRAM - 1] += seconds

    def histogram(self, name: str) -> tuple[list[float], float]:
        """How many times were within each edge, then how many there were; and their sum."""
        *buckets, seconds = self.cells[_COLUMNS[name] : _COLUMNS[name] + _HISTOGRAM].tolist()
        return list(accumulate(buckets)), seconds


class Usage:
    """Shared as a ``Ledger`` is: each front end lists its own series, and reads everyone's.

    Series go by names, since a reload may give a model's number to another. None is ever removed,
    so no count falls when a model, a team or a worker goes.
    """

    def __init__(self, rows: int = 0) -> None:
        size, share = _ROW.itemsize, multiprocessing.get_context("spawn").RawArray
        self.__setstate__(share(ctypes.c_byte, rows * size) if rows else np.zeros(size, np.byte))

    def __getstate__(self) -> Any:
        return self._memory

    def __setstate__(self, memory: Any) -> None:
        self._memory = memory
        self._rows = np.frombuffer(memory, _ROW)
        self._lock = threading.Lock()
        self.use_row(0)

    def use_row(self, row: int) -> None:
        """Write to this row from now on, and go on with the series that it has."""
        self._row = row
        self._own = {labels: Series(cells) for labels, cells in self._listed(row)}

    def of(self, model: str, team: str | None) -> Series:
        """This front end's own series, to add to."""
        labels = Labels(model, team or OWNER)
        with self._lock:
            used = self._rows["used"][self._row]
            if labels not in self._own and used >= MOST_SERIES - 1:
                labels = OTHERS
            if labels not in self._own:
                entry = self._rows["entries"][self._row, used]
                entry["model"], entry["team"] = (name.encode(errors="replace") for name in labels)
                self._own[labels] = Series(entry["cells"])
                self._rows["used"][self._row] += 1  # Last, so that no reader sees half a name.
            return self._own[labels]

    def totals(self) -> dict[Labels, Series]:
        """The sums over all front ends."""
        totals: dict[Labels, Series] = {}
        for row in range(len(self._rows)):
            for labels, cells in self._listed(row):
                totals.setdefault(labels, Series()).cells += cells
        return totals

    def _listed(self, row: int) -> list[tuple[Labels, NDArray[np.float64]]]:
        entries = self._rows["entries"][row, : self._rows["used"][row]]
        return [
            (Labels(model.decode(errors="ignore"), team.decode(errors="ignore")), cells)
            for model, team, cells in entries
        ]
