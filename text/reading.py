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
from .languages import guess_language, speller_for
from .lexicon import primary_language
from .markup.characters import strip_invisible, visible, without_stand_ins
from .markup.decoration import strip_decoration
from .markup.html import strip_html
from .markup.structure import Structure
from .pronunciations import Pronunciations
from .settled import read_settled, settled_text
from .speller import Speller
from .tokens import STAND_INS, Kind, Role, Token, Unfinished, release, split
from .tracing import SourceWord as SourceWord
from .tracing import Trace

_SAYABLE = regex.compile(r"[\p{L}\p{N}]")
# The end of a segment that tells how to read the next: "Your code is:", "Ohio," or a question.
# One that asks "which" cannot be answered with a no.
_LEAD_IN = regex.compile(
    r"(?r)((?:\b\p{L}{1,20} ){0,7}\b\p{L}{1,20}[:,]|\b[Ww]hich(?: \p{L}{1,20}){0,7}\?|\?)[\s\"”’)]*"
)
_WRITTEN_WORD = re.compile(r"\S+")

# Each is at an index of the text, where an insert takes the place of one character.
Placed = Sequence[tuple[int, Insert | Place]]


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
    applied. What ``tags`` matches passes through untouched. With no ``language``, each segment's
    script and words choose one. All state is immutable, so a shallow copy is independent.
    """

    def __init__(
        self,
        *,
        language: str | None = None,
        normalize: bool = True,
        pronunciations: Pronunciations | None = None,
        tags: re.Pattern[str] | None = None,
        transcript: str = "",
    ) -> None:
        self._guesses = not primary_language(language)
        self._guessed: str | None = None
        self._transcript = transcript
        self._speller = speller_for(language)
        self._normalize = normalize
        self._pronunciations = pronunciations
        self._tags = tags
        self._structure = Structure()
        self._lead_in = ""

    def read(self, text: str, placed: Placed = ()) -> Reading:
        """Read the next segment."""
        if self._guesses and self._normalize:
            self._guessed = guess_language(text, self._guessed, self._transcript)
            self._speller = speller_for(self._guessed)
        stand_ins, misfits = _StandIns(), list[str]()
        excerpt = Excerpt.of(without_stand_ins(text))
        excerpt = excerpt.edit(self._lay_out(text, placed, stand_ins, misfits))
        excerpt, tokens = self._say(self._strip(excerpt, stand_ins), stand_ins)
        trace = Trace(text, excerpt)
        trace.follow(tokens, self._speller, breaks=self._normalize)
        release(tokens)
        if not _SAYABLE.search(spoken := " ".join(trace.spoken)):
            spoken, trace = "", Trace(text, excerpt)
        marks = tuple(
            (mark.name, _words_before(at, trace)) for at, mark in placed if isinstance(mark, Place)
        )
        return Reading(spoken, tuple(trace.words), marks, tuple(misfits), tuple(trace.spelled))

    def read_start(self, text: str) -> tuple[Reading, int]:
        """Read what is settled of a segment that begins so, and tell where in ``text`` that ends.

        The segment is still the next one. Any mark after the last word may yet change.
        """
        reader, stand_ins = copy.copy(self), _StandIns()
        text = settled_text(text, self._pronunciations)
        excerpt = reader._strip(Excerpt.of(without_stand_ins(text)), stand_ins)
        # Of the languages that are guessed, only English has words that it reads as others.
        speller = speller_for("en") if self._guesses and self._normalize else self._speller
        excerpt, tokens = self._tokens(excerpt, speller, stand_ins, Unfinished)
        if self._normalize and tokens:
            tokens = read_settled(tokens, speller, is_guess=self._guesses)
        trace = Trace(text, excerpt)
        trace.follow(tokens, speller, breaks=self._normalize)
        release(tokens)
        reading = Reading(" ".join(trace.spoken), tuple(trace.words), spelled=tuple(trace.spelled))
        return reading, excerpt.ends[tokens[-1].end - 1] if tokens else 0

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

    def _say(self, excerpt: Excerpt, stand_ins: _StandIns) -> tuple[Excerpt, list[Token]]:
        """The excerpt after its lead-in, and its own tokens with what is said for each."""
        text = excerpt.text
        excerpt, tokens = self._tokens(excerpt, self._speller, stand_ins)
        if self._normalize and tokens:
            self._speller.read(tokens)
            ending = _LEAD_IN.match(text)
            self._lead_in = f"{ending[1]}\n" if ending else ""
        for token in tokens if stand_ins else ():
            if token.kind is Kind.SETTLED and (inserted := stand_ins[token.text].inserted):
                token.kind, token.text = Kind.INSERT, inserted
        return excerpt, tokens

    def _tokens(
        self, excerpt: Excerpt, speller: Speller, stand_ins: _StandIns, source: type[str] = str
    ) -> tuple[Excerpt, list[Token]]:
        """The excerpt after its lead-in, and its own tokens, of which the stand-ins are said."""
        excerpt = excerpt.edit([(0, 0, self._lead_in)])
        tokens = split(source(excerpt.text), speller.figure)
        tokens = [token for token in tokens if token.start >= len(self._lead_in)]
        for token in tokens:
            if token.kind is Kind.SETTLED:
                token.say(stand_ins[token.text].said, stand_ins[token.text].role)
        return excerpt, tokens


def _words_before(at: int, trace: Trace) -> int:
    """How many are spoken before a place. An opening quote before it does not count."""
    for word in trace.words:
        if word.end > at and not _SAYABLE.search(trace.given, min(word.start, at), at):
            return word.first
    return len(trace.spoken)
