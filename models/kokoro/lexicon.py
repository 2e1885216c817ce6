"""misaki's English lexicons, which Kokoro was trained on, and the regular endings of their words.

Only the package's data is read. Its code needs spaCy, and a model that is not on PyPI.
"""

import functools
import importlib.util
import json
import re
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ...errors import ModelError
from ...runtime.checkpoints.files import read_json

# Phonemes, or those of each part of speech. None there means that the letters are said.
Entry: TypeAlias = str | dict[str, str | None]

# An American t between one of these and an unstressed vowel is a flap.
_BEFORE_FLAP = "AIOWYiuæɑəɛɪɹʊʌ"
_REMEMBERED = 4096
_DOUBLED = re.compile(r"([bcdgklmnprstvxz])\1$|ck$")


class Lexicon:
    """One string and an index: a dict of its 180,000 entries would take five times the memory."""

    def __init__(self, accent: str) -> None:
        package = importlib.util.find_spec("misaki")
        if not package or not package.origin:
            raise ModelError("Kokoro's English needs the package misaki: install it")
        data = Path(package.origin).with_name("data")
        self._weak = "ɪ" if accent == "gb" else "ᵻ"
        self._flaps = accent == "us"
        self._tables = [_Table(read_json(data / f"{accent}_{n}.json")) for n in ("gold", "silver")]
        # Each word of a sentence is looked up twice, and most are the same few hundred.
        self.get = functools.lru_cache(maxsize=_REMEMBERED)(self._find)

    def _find(self, word: str) -> Entry | None:
        return next(filter(None, (table.get(word) for table in self._tables)), None)

    def stem(self, word: str) -> tuple[Entry, str] | None:
        """The entry that a word is a regular form of, and its ending: s, ed or ing."""
        if word.endswith("'s"):
            ending, stems = "s", [word[:-2]]
        elif word.endswith("s") and not word.endswith("ss"):
            ending, stems = "s", [word[:-1], re.sub("ies$", "y", word), word.removesuffix("es")]
        elif word.endswith(("ed", "ing")):
            ending = "ed" if word.endswith("ed") else "ing"
            bare = word.removesuffix(ending)
            stems = [bare + "e", bare] if ending == "ed" else [bare, bare + "e"]
            stems += [bare[:-1]] * bool(_DOUBLED.search(bare))
        else:
            return None
        entries = (self.get(stem) for stem in stems if len(stem) > 2 or word[-2:] == "'s")
        return next(((entry, ending) for entry in entries if entry), None)

    def inflect(self, stem: str, ending: str) -> str:
        last = stem[-1:]
        if ending == "s":
            return stem + (
                self._weak + "z" if last in "szʃʒʧʤ" else "s" if last in "ptkfθ" else "z"
            )
        if self._flaps and last == "t" and stem[-2:-1] in _BEFORE_FLAP:
            stem = stem[:-1] + "ɾ"
        if ending == "ed":
            return stem + (self._weak + "d" if last in "td" else "t" if last in "pkfθʃsʧ" else "d")
        return stem + "ɪŋ"


class _Table:
    def __init__(self, entries: dict[str, Entry]) -> None:
        hashes = np.fromiter(map(hash, entries), np.int64, len(entries))
        lines = [
            f"{word}\t{entry if isinstance(entry, str) else json.dumps(entry)}".encode()
            for word, entry in entries.items()
        ]
        self._order = np.argsort(hashes).astype(np.int32)
        self._hashes = hashes[self._order]
        self._edges = np.cumsum([0, *map(len, lines)], dtype=np.int32)
        self._text = b"".join(lines)

    def get(self, word: str) -> Entry | None:
        first, stop = self._hashes.searchsorted([hash(word), hash(word) + 1])
        for n in self._order[first:stop]:
            known, entry = self._text[self._edges[n] : self._edges[n + 1]].decode().split("\t")
            if known == word:
                return json.loads(entry) if entry.startswith("{") else entry
        return None


@functools.cache
def load_lexicon(accent: str) -> Lexicon:
    """``us`` or ``gb``."""
    return Lexicon(accent)
