"""What was taken out of a text, and the way back from what is left to the text as it was sent."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

import regex

from .controls.inserts import Insert, Place
from .ignored import Ignored
from .reading import SourceWord

_WORD = re.compile(r"\S+")
# From a word's first letter or digit to its last.
_CORE = regex.compile(r"(?s)[\p{L}\p{N}\p{Sc}](?:.*[\p{L}\p{M}\p{N}\p{Sc}%])?")


class Note(NamedTuple):
    """A control that was taken out of a passage. An insert leaves one character in its place."""

    at: int
    raw: str
    meaning: Insert | Place | None = None
    ignored: tuple[Ignored, ...] = ()
    # Where an insert's words are in ``raw``. One that has none is itself a word.
    content: tuple[int, int] | None = None

    @property
    def end(self) -> int:
        return self.at + isinstance(self.meaning, Insert)


class Places:
    """Finds a passage's words, taken in order, in an input that has the passage at ``offset``."""

    def __init__(self, text: str, notes: Sequence[Note], offset: int) -> None:
        self._text = text
        self._edges = {edge for note in notes for edge in (note.at, note.end)}
        self._offsets: list[int] = []  # of each character
        self._inserts: dict[int, _InsertWords] = {}
        for note in notes:
            plain = note.at - len(self._offsets)
            self._offsets += range(offset, offset + plain + note.end - note.at)
            if note.end > note.at:
                self._inserts[note.at] = _InsertWords(note, offset + plain)
            offset += plain + len(note.raw)
        self._offsets += range(offset, offset + len(text) - len(self._offsets) + 1)

    def locate(self, word: SourceWord) -> SourceWord:
        start, end = word.start, word.end
        if self._edges and (core := _CORE.search(self._text, start, end)):
            # The stop in "<w>yes</w>." is beyond the markup, so it is no part of the place.
            start = max(self._edges.intersection(range(start, core.start() + 1)), default=start)
            end = min(self._edges.intersection(range(core.end(), end)), default=end)
        first = self._span(start, word.text)
        last = self._span(end - 1, word.text) if end - start > 1 else first
        return word._replace(start=first[0], end=last[1])

    def _span(self, at: int, word: str) -> tuple[int, int]:
        if insert := self._inserts.get(at):
            return insert.find(word)
        return self._offsets[at], self._offsets[at] + 1


class _InsertWords:
    def __init__(self, note: Note, offset: int) -> None:
        self._offset = offset
        self._reached = note.content or (0, len(note.raw))
        self._words = list(_WORD.finditer(note.raw, *note.content) if note.content else ())

    def find(self, word: str) -> tuple[int, int]:
        """The next that is a part of ``word``. Those that are passed over were not said."""
        for n, written in enumerate(self._words):
            if html.unescape(written[0]) in word or word in html.unescape(written[0]):
                self._words, self._reached = self._words[n + 1 :], written.span()
                break
        return self._offset + self._reached[0], self._offset + self._reached[1]
