"""Turns a segment of raw text into the words that a person would say for it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import regex

from . import markup
from .asides import Aside
from .boundaries import LINE_BREAKS
from .languages import is_english, rules_for
from .lexicon import primary_language
from .pronunciations import Pronunciations
from .slots import DIVIDER, Rule, apart, hold, refit, restore

_SPACE = re.compile(r"(\s+)")
_LINE_BREAK = re.compile(f"[{LINE_BREAKS}]")
_SAYABLE = regex.compile(r"[\p{L}\p{N}]")
_LEAD_IN = regex.compile(r"(?r)((?:\p{L}{1,20}\t){0,7}\p{L}{1,20}:)\s*")
_OPEN_LINK = regex.compile(r"(?r)\]\([^\s)]*")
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
        self._aside = Aside()
        self._lead_in = ""  # such as "Your code is:", which tells how to read the next segment

    def read(self, text: str) -> Reading:
        """Read the next segment."""
        if self._normalize:
            text, self._aside = self._aside.skip(text)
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
            if self._guesses and (english := is_english(text)) is not None:
                self._rules = rules_for("en" if english else None)
            spell = Rule(markup.SPELLED, lambda match: self._spell(match, held))
            text = markup.strip_structure(spell(self._skip_link_rest(text)))
        if self._pronunciations:
            text = _pronounce(text, self._pronunciations, held)
        if self._normalize:
            text = markup.tidy(self._spell_out(markup.strip_decoration(text)))
        return restore(text, held)

    def _spell(self, match: re.Match[str], held: dict[str, str]) -> str:
        said = self._rules.spell(restore(match[1], held))
        return apart(match, hold(said, held))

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


def _divider(gap: str) -> str:
    return "\n" if _LINE_BREAK.search(gap) else "\t"


def _pronounce(text: str, pronunciations: Pronunciations, held: dict[str, str]) -> str:
    parts, done = [], 0
    for start, end, spoken in pronunciations.find(text):
        parts += [text[done:start], hold(refit(spoken, text[start:end]), held)]
        done = end
    return "".join(parts) + text[done:]
