"""Numbers that all of a server's front ends add up to, in memory that their processes share."""

import ctypes
import multiprocessing
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import LegatoError


class Ledger:
    """A table with a row for each front end. Each writes its own row alone, and reads all.

    So no lock is shared, and a process that dies can leave nothing locked. A ledger reaches
    another process as an argument of its start.
    """

    def __init__(self, *, counts: Iterable[str], levels: Iterable[str], rows: int = 0) -> None:
        """Counts only grow. Levels are what a front end holds now, and go with it.

        With no ``rows`` to share, it is for one front end in this process.
        """
        self._levels = tuple(levels)
        self._columns = {name: n for n, name in enumerate((*counts, *self._levels))}
        size, share = rows * len(self._columns), multiprocessing.get_context("spawn").RawArray
        self._cells: Any = share(ctypes.c_double, size) if rows else [0.0] * len(self._columns)
        self._start = 0
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def use_row(self, row: int) -> None:
        """Write to this row from now on."""
        self._start = row * len(self._columns)

    def vacate(self, row: int) -> None:
        """Give back what a front end held when it died."""
        for name in self._levels:
            self._cells[row * len(self._columns) + self._columns[name]] = 0

    def add(self, name: str, amount: float = 1) -> None:
        with self._lock:
            self._cells[self._start + self._columns[name]] += amount

    def put(self, name: str, value: float) -> None:
        self._cells[self._start + self._columns[name]] = value

    def counts(self, prefix: str) -> dict[str, float]:
        """The totals, other than zero, of the names that start so, by the rest of each name."""
        names = (name for name in self._columns if name.startswith(prefix))
        return {n.removeprefix(prefix): total for n in names if (total := self.total(n))}

    def total(self, name: str) -> float:
        return float(sum(self._cells[self._columns[name] :: len(self._columns)]))

    def most(self, name: str) -> float:
        """The highest of any front end."""
        return float(max(self._cells[self._columns[name] :: len(self._columns)]))

    @contextmanager
    def holding(self, name: str, most: int, refusal: LegatoError) -> Iterator[None]:
        """Hold one of ``most`` places, or raise.

        It is taken before it is checked, so two that race may both be refused but never both fit.
        """
        self.add(name)
        try:
            if self.total(name) > most:
                raise refusal
            yield
        finally:
            self.add(name, -1)
