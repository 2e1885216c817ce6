"""Who is calling, and how much of something each caller holds over all of a server's front ends."""

import ctypes
import hashlib
import multiprocessing
import secrets
import threading
from collections.abc import Container
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# Callers that one front end lists. Any more hold what they hold unseen by the other front ends.
_ENTRIES = 4096


class Caller(NamedTuple):
    """Ids of the groups that a caller is in, widest first. Shares are fair at every level."""

    # The holder of one token, or else whoever calls from one address.
    party: int
    connection: int

    @classmethod
    def new(cls, party: bytes = b"") -> Self:
        """Another connection of that party. Every process gives a party the same id."""
        return cls(int.from_bytes(hashlib.blake2b(party).digest()[:7]), secrets.randbits(63))


# An entry is a caller's ids, what it holds, and how much of that others have claimed.
_HELD, _CLAIMED = len(Caller._fields), len(Caller._fields) + 1
_WIDTH = _CLAIMED + 1


class Holdings:
    """Shared as a ``Ledger`` is: each front end lists its own callers, and reads everyone's.

    A claim alone is written to another's entry, with no lock. Two that race may count as one.
    """

    def __init__(self, rows: int = 0) -> None:
        size, share = rows * _ENTRIES * _WIDTH, multiprocessing.get_context("spawn").RawArray
        self.__setstate__(share(ctypes.c_int64, size) if rows else bytearray(8 * _ENTRIES * _WIDTH))

    def __getstate__(self) -> Any:
        return self._cells

    def __setstate__(self, cells: Any) -> None:
        self._cells = cells
        self._rows = np.frombuffer(cells, np.int64).reshape(-1, _ENTRIES, _WIDTH)
        self._own = self._rows[0]
        self._lock = threading.Lock()
        self._held: dict[Caller, int] = {}
        self._listed: dict[Caller, int] = {}
        self._free = list(range(_ENTRIES))

    def use_row(self, row: int) -> None:
        self._own = self._rows[row]

    def vacate(self, row: int) -> None:
        self._rows[row] = 0

    def add(self, caller: Caller, amount: int) -> None:
        """A negative amount gives some back."""
        with self._lock:
            if not (held := self._held.pop(caller, 0) + amount):
                if (index := self._listed.pop(caller, None)) is not None:
                    self._own[index] = 0
                    self._free.append(index)
                return
            self._held[caller] = held
            if caller in self._listed:
                self._own[self._listed[caller], _HELD] = held
            elif self._free:
                index = self._listed[caller] = self._free.pop()
                self._own[index] = (*caller, held, 0)

    def of(self, caller: Caller) -> int:
        """What one of this front end's callers holds."""
        return self._held.get(caller, 0)

    def of_party(self, caller: Caller) -> int:
        entries = self._rows.reshape(-1, _WIDTH)
        return int(entries[entries[:, 0] == caller.party, _HELD].sum())

    def rival_of(self, caller: Caller) -> int | None:
        """An entry of a group that could give one up and still hold as much as the caller's.

        Parties are compared first, and then the connections of the caller's own party.
        """
        shared = self._rows.reshape(-1, _WIDTH)
        indexes = np.flatnonzero(shared[:, _HELD])
        entries = np.column_stack([shared[indexes], indexes])
        entries[:, _HELD] -= entries[:, _CLAIMED]
        for level, own in enumerate(caller):
            is_own = entries[:, level] == own
            rivals, entries = _richest(entries[~is_own], level), entries[is_own]
            if rivals[:, _HELD].sum() >= entries[:, _HELD].sum() + 2:
                for deeper in range(level + 1, len(caller)):
                    rivals = _richest(rivals, deeper)
                return int(rivals[0, -1])
        return None

    def sole_entry(self, parties: Container[int]) -> int | None:
        """The only entry, if just one is held in all, unclaimed, and by one of these parties."""
        shared = self._rows.reshape(-1, _WIDTH)
        if shared[:, _HELD].sum() != 1:
            return None
        entry = int(shared[:, _HELD].argmax())
        return entry if shared[entry, 0] in parties and not shared[entry, _CLAIMED] else None

    def claim(self, entry: int) -> None:
        self._rows.reshape(-1, _WIDTH)[entry, _CLAIMED] += 1

    def take_claims(self) -> list[Caller]:
        """This front end's callers that must give one up, each as often as it was claimed."""
        with self._lock:
            claims = []
            for index in np.flatnonzero(self._own[:, _CLAIMED]):
                *ids, _, claimed = self._own[index].tolist()
                self._own[index, _CLAIMED] -= claimed
                claims += [Caller(*ids)] * claimed
            return claims


def _richest(entries: NDArray[np.int64], level: int) -> NDArray[np.int64]:
    """The entries of the group at that level which holds the most."""
    if not len(entries):
        return entries
    _, groups = np.unique(entries[:, level], return_inverse=True)
    richest: NDArray[np.int64] = entries[groups == np.bincount(groups, entries[:, _HELD]).argmax()]
    return richest
