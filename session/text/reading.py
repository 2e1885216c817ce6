"""Turns a segment of raw text into the words that a person would say for it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import regex

from . import lexicon, markup
from .boundaries import LINE_BREAKS
from .english.rules import english_rules
from .pronunciations import Pronunciations
from .slots import DIVIDER, hold, refit, restore

_SPACE = re.compile(r"(\s+)")
_LINE_BREAK = re.compile(f"[{LINE_BREAKS}]")
_SAYABLE = regex.compile(r"[\p{L}\p{N}]")
_LETTERS = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--[\p{Latin}µμπΩ]]")
_OPEN_LINK = re.compile(r"\]\([^\s)]*\Z")
_LINK_REST = re.compile(r"[^\s)]*(\)?)")


class SourceWord(NamedTuple):
    """A word of the input, said as ``spoken.split()[first:stop]``."""

    text: str
    first: int
    stop: int


@dataclass(frozen=True, slots=True)
class Reading:
    """What to say, which is empty if nothing. Input words that are not said are not listed."""

    spoken: str
    words: tuple[SourceWord, ...]


class Reader:
    """Reads one utterance's segments, in order.

    Without ``normalize`` only control characters are removed and ``pronunciations`` applied. What
    ``tags`` matches passes through untouched. With no ``language``, the English rules apply while
    the text is plainly English.
    """

    def __init__(
        self,
        *,
        language: str | None = None,
        normalize: bool = True,
        pronunciations: Pronunciations | None = None,
        tags: re.Pattern[str] | None = None,
    ) -> None:
        self._language = lexicon.primary_language(language)
        self._english = self._language == "en"
        self._read_english = english_rules(language)
        self._normalize = normalize
        self._pronunciations = pronunciations
        self._tags = tags
        self._in_link = False

    def read(self, text: str) -> Reading:
        """Read the next segment."""
        parts = _SPACE.split(text)
        written = parts[::2]
        parts[::2] = map(markup.visible, written)
        parts[1::2] = ["\t" if gap == " " else _divider(gap) for gap in parts[1::2]]
        said = self._rewrite("".join(parts))
        if not _SAYABLE.search(said):
            return Reading("", ())
        if self._normalize and "<" in text:
            written = markup.split_outside_tags(text)
        spoken: list[str] = []
        words = []
        for word, slot in zip(written, DIVIDER.split(said), strict=True):
            first = len(spoken)
            spoken += slot.split()
            if word and len(spoken) > first:
                words.append(SourceWord(word, first, len(spoken)))
        return Reading(" ".join(spoken), tuple(words))

    def _rewrite(self, text: str) -> str:
        held: dict[str, str] = {}
        if self._tags:
            text = self._tags.sub(lambda tag: hold(tag[0], held), text)
        if self._normalize:
            text = markup.strip_structure(self._skip_link_rest(text))
        if self._pronunciations:
            text = _pronounce(text, self._pronunciations, held)
        if self._normalize:
            text = markup.strip_decoration(text)
            if self._is_english(text):
                text = self._read_english(text)
            text = markup.tidy(text)
        return restore(text, held)

    def _skip_link_rest(self, text: str) -> str:
        """Drop the rest of a link's address that was too long for the segment before."""
        if self._in_link and (rest := _LINK_REST.match(text)):
            text = text[rest.end() :]
            if not text and not rest[1]:
                return text
        self._in_link = bool(_OPEN_LINK.search(text))
        return text

    def _is_english(self, text: str) -> bool:
        """A segment that gives no sign either way is taken to be like the one before."""
        if self._language is None:
            found = set(_LETTERS.findall(text.lower()))
            ours, theirs = len(found & lexicon.ENGLISH), len(found & lexicon.NOT_ENGLISH)
            if not text.isascii() and _OTHER_SCRIPT.search(text):
                self._english = False
            elif ours or theirs:
                self._english = ours > theirs
        return self._english


def _divider(gap: str) -> str:
    return "\n" if _LINE_BREAK.search(gap) else "\t"


def _pronounce(text: str, pronunciations: Pronunciations, held: dict[str, str]) -> str:
    parts, done = [], 0
    for start, end, spoken in pronunciations.find(text):
        parts += [text[done:start], hold(refit(spoken, text[start:end]), held)]
        done = end
    return "".join(parts) + text[done:]
