"""Who is calling, and how much of something each caller holds over all of a server's front ends."""

import ctypes
import hashlib
import multiprocessing
import secrets
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# Callers that one front end lists. Any more hold what they hold unseen by the other front ends.
_ENTRIES = 4096


class Caller(NamedTuple):
    # The holder of one token, or else whoever calls from one address with one key.
    party: int
    connection: int
    # The owner has none.
    team: str | None = None

    @classmethod
    def new(cls, party: bytes = b"", team: str | None = None) -> Self:
        """Another connection of that party."""
        return cls(_id(party, team), secrets.randbits(63), team)

    @classmethod
    def whole(cls, team: str | None) -> Self:
        """For what a team holds as one."""
        return cls(0, 0, team)

    @property
    def groups(self) -> tuple[int, int, int]:
        """Ids of the groups that it is in, widest first. Shares are fair at every level."""
        return _id(b"", self.team), self.party, self.connection


# An entry is a caller's groups, what it holds, and how much of that others have claimed.
_TEAM, _PARTY, _CONNECTION, _HELD, _CLAIMED = range(5)
_WIDTH = _CLAIMED + 1
# Of one front end: the most entries that it has used at once, and its entries.
_CELLS = 1 + _ENTRIES * _WIDTH


class Holdings:
    """Shared as a ``Ledger`` is: each front end lists its own callers, and reads everyone's.

    A claim alone is written to another's entry, with no lock. Two that race may count as one.
    """

    def __init__(self, rows: int = 0) -> None:
        share = multiprocessing.get_context("spawn").RawArray
        self.__setstate__(share(ctypes.c_int64, rows * _CELLS) if rows else bytearray(8 * _CELLS))

    def __getstate__(self) -> Any:
        return self._cells

    def __setstate__(self, cells: Any) -> None:
        self._cells = cells
        words = np.frombuffer(cells, np.int64)
        rows = len(words) // _CELLS
        # The front ends' entries take turns, so that those in use lie together at the start.
        self._used, self._table = words[:rows], words[rows:].reshape(_ENTRIES, rows, _WIDTH)
        self.use_row(0)
        self._lock = threading.Lock()
        self._held: dict[Caller, int] = {}
        self._listed: dict[Caller, int] = {}
        self._free = list(reversed(range(_ENTRIES)))

    def use_row(self, row: int) -> None:
        self._row, self._own = row, self._table[:, row]

    def vacate(self, row: int) -> None:
        self._table[:, row], self._used[row] = 0, 0

    @property
    def _entries(self) -> NDArray[np.int64]:
        """All that may be in use. To scan the rest too would delay every start by 0.4 ms."""
        return self._table[: max(1, *self._used.tolist())].reshape(-1, _WIDTH)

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
                self._used[self._row] = max(self._used[self._row], index + 1)
                self._own[index] = (*caller.groups, held, 0)

    def of(self, caller: Caller) -> int:
        """What one of this front end's callers holds."""
        return self._held.get(caller, 0)

    def of_party(self, caller: Caller) -> int:
        entries = self._entries
        return int(entries[entries[:, _PARTY] == caller.party, _HELD].sum())

    def of_team(self, team: str | None) -> int:
        entries = self._entries
        return int(entries[entries[:, _TEAM] == _id(b"", team), _HELD].sum())

    def of_teams(self) -> list[int]:
        """What each team holds, of those that hold anything."""
        entries = self._entries
        return [int(held) for held in _totals(entries[entries[:, _HELD] > 0], _TEAM)[1]]

    def is_behind(self, team: str | None) -> bool:
        """Whether another team holds more."""
        entries = self._entries
        others = entries[(entries[:, _HELD] > 0) & (entries[:, _TEAM] != _id(b"", team))]
        return len(others) > 0 and self.of_team(team) < int(_totals(others, _TEAM)[1].max())

    def rival_of(self, caller: Caller) -> int | None:
        """An entry of a group that could give one up and still hold as much as the caller's.

        Teams are compared first, then the parties of its team, then the connections of its party.
        """
        shared = self._entries
        indexes = np.flatnonzero(shared[:, _HELD])
        entries = np.column_stack([shared[indexes], indexes])
        entries[:, _HELD] -= entries[:, _CLAIMED]
        for level, own in enumerate(caller.groups):
            is_own = entries[:, level] == own
            rivals, entries = _richest(entries[~is_own], level), entries[is_own]
            if rivals[:, _HELD].sum() >= entries[:, _HELD].sum() + 2:
                for deeper in range(level + 1, _HELD):
                    rivals = _richest(rivals, deeper)
                return int(rivals[0, -1])
        return None

    def sole_entry(self, caller: Caller, in_line: Iterable[Caller]) -> int | None:
        """The only entry, if its team or party is in line for more while the caller's is not."""
        shared = self._entries
        entry = int(shared[:, _HELD].argmax())
        if shared[:, _HELD].sum() != 1 or shared[entry, _CLAIMED]:
            return None
        level = _PARTY if shared[entry, _TEAM] == caller.groups[_TEAM] else _TEAM
        waiting = {each.groups[level] for each in in_line}
        is_owed = shared[entry, level] in waiting and caller.groups[level] not in waiting
        return entry if is_owed else None

    def claim(self, entry: int) -> None:
        self._table.reshape(-1, _WIDTH)[entry, _CLAIMED] += 1

    def take_claims(self) -> list[Caller]:
        """This front end's callers that must give one up, each as often as it was claimed."""
        with self._lock:
            claims = []
            claimed = np.flatnonzero(self._own[: self._used[self._row], _CLAIMED]).tolist()
            listed = {index: caller for caller, index in self._listed.items()} if claimed else {}
            for index in claimed:
                count = int(self._own[index, _CLAIMED])
                self._own[index, _CLAIMED] -= count
                if index in listed:  # Else it left just as it was claimed.
                    claims += [listed[index]] * count
            return claims


def _id(party: bytes, team: str | None) -> int:
    """It is the same in every process."""
    return int.from_bytes(hashlib.blake2b(f"{team or ''}/".encode() + party).digest()[:7])


def _totals(entries: NDArray[np.int64], level: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The group that each entry is in at that level, and what each group holds."""
    _, groups = np.unique(entries[:, level], return_inverse=True)
    return groups, np.bincount(groups, entries[:, _HELD])


def _richest(entries: NDArray[np.int64], level: int) -> NDArray[np.int64]:
    """The entries of the group at that level which holds the most."""
    if not len(entries):
        return entries
    groups, totals = _totals(entries, level)
    richest: NDArray[np.int64] = entries[groups == totals.argmax()]
    return richest
