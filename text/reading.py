"""Turns a segment of raw text into the words that a person would say for it.

Markup is taken out, the rest is split once into tokens, and the language's speller says each token
from its context. Every character keeps its place throughout, so each word can be traced.
"""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from .controls.inserts import Insert, Place
from .controls.say_as import SPELLING_KINDS, say_as
from .excerpt import Edit, Excerpt
from .languages import is_english, speller_for
from .lexicon import primary_language
from .markup.characters import strip_invisible, visible, without_stand_ins
from .markup.decoration import strip_decoration
from .markup.html import strip_html
from .markup.structure import Structure
from .pronunciations import Pronunciations
from .speller import PAUSES
from .tokens import STAND_INS, Kind, Role, Token, split

_SAYABLE = regex.compile(r"[\p{L}\p{N}]")
_PUNCTUATION = regex.compile(r"(?V1)[\p{P}--[&%#@*/§]]*")
# The end of a segment that tells how to read the next: "Your code is:", "Ohio," or a question.
_LEAD_IN = regex.compile(r"(?r)((?:\b\p{L}{1,20} ){0,7}\b\p{L}{1,20}[:,]|\?)[\s\"”’)]*")
# These part two words as a space does.
_BREAKS = frozenset(["—", "--", "---", "…", "..."])
_WRITTEN_WORD = re.compile(r"\S+")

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


class _Settled(NamedTuple):
    said: str
    inserted: str  # the word of an insert that it is said for, if any
    role: Role


class _StandIns(dict[str, _Settled]):
    """Words that no speller may touch, by the characters that take their places meanwhile."""

    def settle(self, said: str, words: Sequence[str], role: Role = Role.OTHER) -> list[str]:
        """A stand-in for each of ``words``, which share out what is said from the end."""
        shares = [*said.rsplit(" ", len(words) - 1), *[""] * len(words)]
        first = ord(STAND_INS[0]) + len(self)
        for n, word in enumerate(words):
            self[chr(first + n)] = _Settled(shares[n], word, role)
        return [chr(first + n) for n in range(len(words))]

    def cover(self, excerpt: Excerpt, found: Iterable[Edit]) -> Excerpt:
        """Settle some of a text. Each of its words keeps its place."""
        edits: list[Edit] = []
        for start, end, said in found:
            words = list(_WRITTEN_WORD.finditer(excerpt.text, start, end))
            stand_ins = self.settle(said, [""] * len(words))
            edits += ((*word.span(), new) for word, new in zip(words, stand_ins, strict=True))
        return excerpt.edit(edits)


class Reader:
    """Reads one utterance's segments, in order.

    Without ``normalize`` only control characters and HTML are removed, and ``pronunciations``
    applied. What ``tags`` matches passes through untouched. With no ``language``, text is read as
    English while it plainly is. All state is immutable, so a shallow copy is independent.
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
        self._speller = speller_for(language)
        self._normalize = normalize
        self._pronunciations = pronunciations
        self._tags = tags
        self._structure = Structure()
        self._lead_in = ""

    def read(self, text: str, placed: Placed = ()) -> Reading:
        """Read the next segment."""
        if self._guesses and self._normalize and (english := is_english(text)) is not None:
            self._speller = speller_for("en" if english else None)
        stand_ins, misfits = _StandIns(), list[str]()
        excerpt = Excerpt.of(without_stand_ins(text))
        excerpt = excerpt.edit(self._lay_out(text, placed, stand_ins, misfits))
        excerpt = self._strip(excerpt, stand_ins)
        tokens = self._say(excerpt.text, stand_ins)
        spoken, words, spelled = self._trace(text, excerpt, tokens, stand_ins)
        if not _SAYABLE.search(spoken):
            spoken, words, spelled = "", [], []
        count = len(spoken.split())
        marks = tuple(
            (mark.name, next((w.first for w in words if _is_after(w, at, text)), count))
            for at, mark in placed
            if isinstance(mark, Place)
        )
        return Reading(spoken, tuple(words), marks, tuple(misfits), tuple(spelled))

    def _lay_out(
        self, text: str, placed: Placed, stand_ins: _StandIns, misfits: list[str]
    ) -> Iterator[Edit]:
        """Put stand-ins in place of each insert, and part the words around each mark."""
        for at, insert in placed:
            if isinstance(insert, Place):
                yield at, at, " " * (text[at - 1 : at].isalnum() and text[at : at + 1].isalnum())
                continue
            if insert.way == "literal":
                said: str | None = insert.value
            elif insert.way == "alias":
                said = self._read_apart(insert.value)
            else:
                written = " ".join(visible(insert.written).split())
                said = say_as(insert.way, insert.value, written, self._speller)
            if said is None:
                misfits.append(insert.way)
                said = self._read_apart(insert.written)
            role = Role.CODE if insert.way in SPELLING_KINDS else Role.OTHER
            yield at, at + 1, " ".join(stand_ins.settle(said, insert.written.split(), role))

    def _read_apart(self, text: str) -> str:
        apart = copy.copy(self)
        apart._lead_in, apart._structure, apart._guesses = "", Structure(), False
        return apart.read(text).spoken

    def _strip(self, excerpt: Excerpt, stand_ins: _StandIns) -> Excerpt:
        """Take out markup. A pronunciation may be that of an emoji, or hold a star."""
        excerpt = strip_invisible(excerpt)
        if self._tags:
            tags = self._tags.finditer(excerpt.text)
            excerpt = stand_ins.cover(excerpt, ((*tag.span(), tag[0]) for tag in tags))
        if self._normalize:
            excerpt, self._structure = self._structure.strip(excerpt)
        else:
            excerpt = strip_html(excerpt)
        if self._pronunciations:
            excerpt = stand_ins.cover(excerpt, self._pronunciations.find(excerpt.text))
        return strip_decoration(excerpt) if self._normalize else excerpt

    def _say(self, text: str, stand_ins: _StandIns) -> list[Token]:
        """The tokens of a text, once it is known what is said for each."""
        lead_in = self._lead_in
        tokens = [t for t in split(lead_in + text, self._speller.figure) if t.start >= len(lead_in)]
        for token in tokens:
            if token.kind is Kind.SETTLED:
                token.said, _, token.role = stand_ins[token.text]
        if self._normalize and tokens:
            self._speller.read(tokens)
            ending = _LEAD_IN.match(text)
            self._lead_in = f"{ending[1]}\n" if ending else ""
        return tokens

    def _trace(
        self, text: str, excerpt: Excerpt, tokens: list[Token], stand_ins: _StandIns
    ) -> tuple[str, list[SourceWord], list[tuple[int, int]]]:
        """What is spoken, which word of the input each part is for, and the parts that spell."""
        spoken: list[str] = []
        words: list[SourceWord] = []
        spelled: list[tuple[int, int]] = []
        for group in _words(tokens, stand_ins, breaks=self._normalize):
            said = self._speller.join(group).split()
            if (
                spoken
                and said
                and said[0][0] in PAUSES
                and group[0].said is not None
                and group[0].kind is not Kind.SETTLED
            ):
                spoken[-1] += said.pop(0)
            if not said:
                continue
            first = len(spoken)
            spoken += said
            start, end = _place(group, excerpt)
            inserted = next((stand_ins[t.text] for t in group if _is_inserted(t, stand_ins)), None)
            if inserted:
                written = inserted.inserted
                start, end = _place([t for t in group if t.kind is Kind.SETTLED][:1], excerpt)
            else:
                written = text[start:end]
            if inserted or (written and not _PUNCTUATION.fullmatch("".join(said))):
                covered = words[-1].stop if words else 0
                words.append(SourceWord(written, covered, len(spoken), start, end))
            elif words and written:  # punctuation alone is no word
                words[-1] = words[-1]._replace(stop=len(spoken))
            if any(token.role is Role.CODE for token in group):
                runs_on = spelled and spelled[-1][1] == first
                spelled.append((spelled.pop()[0] if runs_on else first, len(spoken)))
        if words:
            words[-1] = words[-1]._replace(stop=len(spoken))
        elif spoken:  # a list's number, with no item after it
            words.append(SourceWord(text, 0, len(spoken), 0, len(text)))
        return " ".join(spoken), words, spelled


def _is_inserted(token: Token, stand_ins: _StandIns) -> bool:
    return token.kind is Kind.SETTLED and bool(stand_ins[token.text].inserted)


def _words(tokens: list[Token], stand_ins: _StandIns, *, breaks: bool) -> Iterator[list[Token]]:
    """The tokens of each written word, with the punctuation that clings to it."""
    group: list[Token] = []
    begun = False
    for token in tokens:
        parted = bool(token.gap)
        if begun and not parted:
            parted = (breaks and token.prev.text in _BREAKS and _is_worded(token)) or (
                token.kind is not Kind.SIGN
                and (_is_inserted(token, stand_ins) or _is_inserted(token.prev, stand_ins))
            )
        if parted and group:
            yield group
            group, begun = [], False
        group.append(token)
        begun = begun or token.kind is not Kind.SIGN
    if group:
        yield group


def _is_worded(token: Token) -> bool:
    """Whether a word begins here, and not only the quotation mark that closes the last."""
    return token.kind is not Kind.SIGN or token.said is not None or token.right.is_alnum


def _place(group: list[Token], excerpt: Excerpt) -> tuple[int, int]:
    """Where a word stands in the input, less any punctuation that markup parts from it."""
    lead_in = len(group[0].source) - len(excerpt.text)
    first, last = 0, len(group) - 1
    if last:
        own = [
            n
            for n, t in enumerate(group)
            if t.kind is not Kind.SIGN or (t.said or ".")[0].isalpha()
        ]
        seams = [
            n
            for n, token in enumerate(group)
            if n
            and excerpt.starts[token.start - lead_in] != excerpt.ends[token.start - lead_in - 1]
        ]
        first = max((n for n in seams if own and n <= own[0]), default=0)
        last = min((n - 1 for n in seams if own and n > own[-1]), default=last)
        while last > first and group[last].text in _BREAKS and group[last].right.text:
            last -= 1
    return excerpt.starts[group[first].start - lead_in], excerpt.ends[group[last].end - lead_in - 1]


def _is_after(word: SourceWord, at: int, text: str) -> bool:
    """Whether a word's letters come after a place, though its opening quote may not."""
    return word.end > at and not _SAYABLE.search(text, min(word.start, at), at)
