"""Which model each caller has asked for, in memory that all of a server's front ends share."""

import ctypes
import hashlib
import multiprocessing
import secrets
from typing import Any

_SETS, _WAYS = 1024, 8
_MODEL_BITS = 32


class Preferences:
    """A caller's mark and its model fill one word, which is written whole, so there is no lock.

    Where all the words that a caller may use are taken, it pushes another caller out.
    """

    def __init__(self, *, shared: bool) -> None:
        size, share = _SETS * _WAYS, multiprocessing.get_context("spawn").RawArray
        self._words: Any = share(ctypes.c_uint64, size) if shared else [0] * size
        # So that nobody can choose whom to push out.
        self._salt = secrets.token_bytes(16)

    def get(self, caller: str) -> int | None:
        """The number that was put for its model."""
        mark, places = self._locate(caller)
        for place in places:
            owner, model = divmod(self._words[place], 1 << _MODEL_BITS)
            if owner == mark:
                return int(model)
        return None

    def put(self, caller: str, model: int) -> None:
        mark, places = self._locate(caller)
        # Words are taken in order and never freed, so its own comes before any that is free.
        usable = (place for place in places if self._words[place] >> _MODEL_BITS in (mark, 0))
        self._words[next(usable, secrets.choice(places))] = mark << _MODEL_BITS | model

    def _locate(self, caller: str) -> tuple[int, range]:
        digest = hashlib.blake2b(caller.encode(), key=self._salt, digest_size=8).digest()
        mark, first = int.from_bytes(digest[:4]) or 1, int.from_bytes(digest[4:]) % _SETS * _WAYS
        return mark, range(first, first + _WAYS)
