"""Cuts a segment into captions that fit a screen, and times them."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import regex
from rich.cells import cell_len

from ...session.events import Word
from ...session.frontend.estimates import WordClock
from ...text.duration import usual_seconds
from ...text.segmenter import Segmenter

# What broadcasters' guidelines allow: two lines of so many columns, for so many seconds.
_COLUMNS, _SECONDS = 42, 7.0
_WORD = regex.compile(r"\S+")
_NOT_SAID = regex.compile(r"[^\p{L}\p{N}]+")
# Scripts without spaces may be broken between any two letters, but not before a closing sign.
_BREAK = regex.compile(
    r"(?<= )(?![\p{Terminal_Punctuation}»—–] ?)"
    r"|(?<![\p{Ps}\p{Pi} ]|^)(?=[\p{Han}\p{Hiragana}\p{Katakana}])"
)
_GRAPHEME = regex.compile(r"\X")
# Sentences are already apart, so a full stop within one ends an abbreviation.
_AFTER_CLAUSE = regex.compile(r"(?r)(?!\.)[\p{Terminal_Punctuation}…—–][\p{Pe}\p{Pf}\"']* ?")


class Caption(NamedTuple):
    start: float
    end: float
    lines: Sequence[str]


def captions(text: str, words: Sequence[Word]) -> Iterator[Caption]:
    """``words`` time the text. Where it differs from them, time goes by the count of letters."""
    places, times = _anchors(text, words)

    def fitted(first: int, stop: int) -> Iterator[Caption]:
        part = text[first:stop].rstrip()
        began, ended = np.interp([first, first + len(part)], places, times).tolist()
        lines = _lines(part)
        if lines and (ended - began <= _SECONDS or not _BREAK.search(part)):
            yield Caption(began, ended, lines)
        else:
            middle = first + _best_break(part)
            yield from fitted(first, middle)
            yield from fitted(middle, stop)

    segmenter = Segmenter(max_chars=len(text) + 1, first_max_chars=len(text) + 1)
    sentences = [*segmenter.push(text), *segmenter.flush()]
    for first, stop in pairwise(accumulate((len(each.text) for each in sentences), initial=0)):
        yield from fitted(stop - len(text[first:stop].lstrip()), stop)


def spread(
    spoken: str, start: float, end: float, pauses: Sequence[tuple[float, float]] = ()
) -> list[Word]:
    """Times for the words of a model that gives none, from their lengths and the pauses heard."""
    inner = [pause for pause in pauses if start < pause[0] and pause[1] < end]
    if not inner:  # Then punctuation took no time, and every letter is taken to last as long.
        pace = (end - start) / len(spoken)
        found = _WORD.finditer(spoken)
        return [Word(w[0], start + pace * w.start(), start + pace * w.end()) for w in found]
    clock = WordClock()
    clock.begin(spoken, start, speed=usual_seconds(spoken) / (end - start))
    return [*(word for pause in inner for word in clock.pause(*pause)), *clock.rest(end)]


def _anchors(text: str, words: Sequence[Word]) -> tuple[list[int], list[float]]:
    """Places in the text, in order, and the time at which each is reached."""
    shown = list(_WORD.finditer(text))
    matcher = SequenceMatcher(
        None,
        [_NOT_SAID.sub("", word[0]) for word in shown],
        [_NOT_SAID.sub("", word.text) for word in words],
        autojunk=False,
    )
    known = {0: words[0].start, len(text): words[-1].end}
    for in_text, in_words, size in matcher.get_matching_blocks():
        for found, word in zip(shown[in_text:][:size], words[in_words:], strict=False):
            known |= {found.start(): word.start, found.end(): word.end}
    places = sorted(known)
    return places, [known[place] for place in places]


def _lines(text: str) -> list[str] | None:
    """The text on one line or two, if it fits."""
    if cell_len(text) <= _COLUMNS or _GRAPHEME.fullmatch(text):
        return [text]
    fitting = [at for at in _breaks(text) if max(map(cell_len, _parted(text, at))) <= _COLUMNS]
    return _parted(text, _best_break(text, fitting)) if fitting else None


def _parted(text: str, at: int) -> list[str]:
    return [text[:at].rstrip(), text[at:]]


def _breaks(text: str) -> list[int]:
    """Where the text may be broken: between words, or if it is one word, anywhere."""
    between = [found.start() for found in _BREAK.finditer(text)]
    return between or [found.start() for found in _GRAPHEME.finditer(text)][1:]


def _best_break(text: str, among: Sequence[int] = ()) -> int:
    """Near the middle, but at a clause's end if that leaves a fifth on either side."""

    def badness(at: int) -> tuple[bool, float]:
        off_centre = abs(at / len(text) - 0.5)
        return not (off_centre <= 0.3 and _AFTER_CLAUSE.match(text, 0, at)), off_centre

    return min(among or _breaks(text), key=badness)
