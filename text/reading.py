"""Turns a segment of raw text into the words that a person would say for it."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from . import markup
from .boundaries import LINE_BREAKS
from .controls.inserts import Insert, Place
from .controls.say_as import say_as
from .languages import is_english, rules_for
from .lexicon import primary_language
from .pronunciations import Pronunciations
from .slots import DIVIDER, hold, refit, restore

_SPACE = re.compile(r"(\s+)")
_LINE_BREAK = re.compile(f"[{LINE_BREAKS}]")
_SAYABLE = regex.compile(r"[\p{L}\p{N}]")
_LEAD_IN = regex.compile(r"(?r)((?:\p{L}{1,20}\t){0,7}\p{L}{1,20}:)\s*")
_OPEN_LINK = regex.compile(r"(?r)\]\([^\s)]*")
_LINK_REST = re.compile(r"[^\s)]*(\)?)")
# Each word of an insert is one of these while the rest is read. ``hold`` uses the plane before.
_FIRST_INSERT = 0x100000
_INSERT = re.compile("([\U00100000-\U0010ffff])")
_CLINGS = regex.compile(r"[\p{L}\p{N}\U00100000-\U0010ffff]")

# Each is at an index of the text, where an insert takes the place of one character.
Placed = Sequence[tuple[int, Insert | Place]]


class SourceWord(NamedTuple):
    """A word that stands at ``[start:end]`` of the input, said as ``spoken.split()[first:stop]``.

    The words of an insert all stand at its one character.
    """

    text: str
    first: int
    stop: int
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Reading:
    """What to say, which is empty if nothing. Input words that are not said are not listed."""

    spoken: str
    words: tuple[SourceWord, ...]
    # The name of each mark, and how many spoken words come before it.
    marks: tuple[tuple[str, int], ...] = ()
    # The kinds of ``say-as`` that had to be read as plain text.
    misfits: tuple[str, ...] = ()
    # The first and stop of each run of spoken words that spells something out, such as a code.
    spelled: tuple[tuple[int, int], ...] = ()


class Reader:
    """Reads one utterance's segments, in order.

    Without ``normalize`` only control characters are removed and ``pronunciations`` applied. What
    ``tags`` matches passes through untouched. With no ``language``, the English rules apply while
    the text is plainly English. All state is immutable, so a shallow copy is independent.
    """

    def __init__(
        self,
        *,
        language: str | None = None,
        normalize: bool = True,
        pronunciations: Pronunciations | None = None,
        tags: re.Pattern[str] | None = None,
    ) -> None:
        self._guesses = not primary_language(language)
        self._rules = rules_for(language)
        self._normalize = normalize
        self._pronunciations = pronunciations
        self._tags = tags
        self._in_link = False
        self._lead_in = ""  # such as "Your code is:", which tells how to read the next segment

    def read(self, text: str, placed: Placed = ()) -> Reading:
        """Read the next segment."""
        given, end = text, 0
        text, inserts, places = _lay_out(text, placed)
        parts = _SPACE.split(text)
        written = parts[::2]
        parts[::2] = map(_visible_around_inserts if inserts else markup.visible, written)
        parts[1::2] = ["\t" if gap == " " else _divider(gap) for gap in parts[1::2]]
        said = self._rewrite("".join(parts))
        if self._normalize and "<" in text:
            written = markup.split_outside_tags(text)
        misfits: list[str] = []
        if inserts:
            shown = [word for insert in inserts for word in insert.written.split()]
            slots = [slot for insert in inserts for slot in self._say(insert, misfits)]
            written = [word.translate(dict(enumerate(shown, _FIRST_INSERT))) for word in written]
            said = _fill(said, slots)
        if not _SAYABLE.search(said):
            return Reading("", (), tuple((name, 0) for name, _ in places))
        spoken: list[str] = []
        words, firsts = [], []
        for word, slot in zip(written, DIVIDER.split(said), strict=True):
            firsts.append(first := len(spoken))
            spoken += slot.split()
            if word and len(spoken) > first:
                start = given.find(word, end)
                start, end = (start, start + len(word)) if start >= 0 else (end, end)
                words.append(SourceWord(word, first, len(spoken), start, end))
        marks = tuple((name, firsts[n] if n < len(firsts) else len(spoken)) for name, n in places)
        return Reading(" ".join(spoken), tuple(words), marks, tuple(misfits))

    def _say(self, insert: Insert, misfits: list[str]) -> list[str]:
        """What is said for each of its words."""
        written = "\t".join(insert.written.split())
        if insert.way == "literal":
            said: str | None = insert.value
        elif insert.way == "alias":
            said = self._read_apart(insert.value)
        else:
            said = say_as(insert.way, insert.value, _slotted(written), self._rules)
        if said is None:
            misfits.append(insert.way)
            said = self._read_apart(written)
        return DIVIDER.split(refit(said, written))

    def _read_apart(self, text: str) -> str:
        apart = copy.copy(self)
        apart._lead_in, apart._in_link, apart._guesses = "", False, False
        return apart._rewrite(_slotted(text))

    def _rewrite(self, text: str) -> str:
        held: dict[str, str] = {}
        if self._tags:
            text = self._tags.sub(lambda tag: hold(tag[0], held), text)
        if self._normalize:
            if self._guesses and (english := is_english(text)) is not None:
                self._rules = rules_for("en" if english else None)
            text = markup.strip_structure(self._skip_link_rest(text))
        if self._pronunciations:
            text = _pronounce(text, self._pronunciations, held)
        if self._normalize:
            text = markup.tidy(self._spell_out(markup.strip_decoration(text)))
        return restore(text, held)

    def _spell_out(self, text: str) -> str:
        lead_in, ending = self._lead_in, _LEAD_IN.match(text)
        if text.strip():
            self._lead_in = f"{ending[1]}\t" if ending else ""
        said = self._rules.read(lead_in + text)
        return DIVIDER.split(said, lead_in.count("\t"))[-1] if lead_in else said

    def _skip_link_rest(self, text: str) -> str:
        """Drop the rest of a link's address that was too long for the segment before."""
        if self._in_link and (rest := _LINK_REST.match(text)):
            text = text[rest.end() :]
            if not text and not rest[1]:
                return text
        self._in_link = bool(_OPEN_LINK.match(text))
        return text


def _lay_out(text: str, placed: Placed) -> tuple[str, list[Insert], list[tuple[str, int]]]:
    """The text with stand-ins for its inserts, those inserts, and the slot after each mark."""
    if not placed:
        return text, [], []
    text = _INSERT.sub("\0", text)
    laid, done, count = "", 0, _FIRST_INSERT
    inserts, places = [], []
    for at, meaning in placed:
        laid, done = laid + text[done:at], at
        if isinstance(meaning, Place):
            laid += " " * (laid[-1:].isalnum() and text[at : at + 1].isalnum())
            *earlier, word = _SPACE.split(laid)[::2]
            places.append((meaning.name, len(earlier) + bool(_CLINGS.search(word))))
        else:
            first, count = count, count + len(meaning.written.split())
            laid, done = laid + " ".join(map(chr, range(first, count))), at + 1
            inserts.append(meaning)
    return laid + text[done:], inserts, places


def _visible_around_inserts(word: str) -> str:
    parts = _INSERT.split(word)
    parts[::2] = map(markup.visible, parts[::2])
    return "".join(parts)


def _slotted(text: str) -> str:
    return "\t".join(map(markup.visible, text.split()))


def _fill(said: str, slots: Sequence[str]) -> str:
    """Put what is said for each stand-in in its place, apart from any word that touches it."""

    def fill(match: re.Match[str]) -> str:
        before = match.start() and _CLINGS.match(said, match.start() - 1)
        after = _CLINGS.match(said, match.end())
        return " " * bool(before) + slots[ord(match[0]) - _FIRST_INSERT] + " " * bool(after)

    return _INSERT.sub(fill, said)


def _divider(gap: str) -> str:
    return "\n" if _LINE_BREAK.search(gap) else "\t"


def _pronounce(text: str, pronunciations: Pronunciations, held: dict[str, str]) -> str:
    parts, done = [], 0
    for start, end, spoken in pronunciations.find(text):
        parts += [text[done:start], hold(refit(spoken, text[start:end]), held)]
        done = end
    return "".join(parts) + text[done:]
