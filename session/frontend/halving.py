"""Halves a text that is more than a model can say at one go."""

from dataclasses import replace

import regex

from ...text.reading import Reading

# Chinese and Japanese have no spaces, so the marks between their clauses serve.
_WORD_START = regex.compile(r"(?<=[\s，、；：])\S")
_GRAPHEME = regex.compile(r"\X")
_CLAUSE_START = regex.compile(r"(?<=\D[,;:]\s|\s[-–]\s|[—，；：]\s?)\S")
# A cut at a clause may leave this much of the text on one side, and no less.
_LEAST_SHARE = 0.15


def part(reading: Reading, at: int) -> tuple[Reading, Reading]:
    """A reading before and from ``spoken[at]``. A word that spans the two goes with the first."""
    said, left = reading.spoken[:at].rstrip(), reading.spoken[at:]
    count = len(said.split())
    gone = len(reading.spoken.split()) - len(left.split())
    early = [w._replace(stop=min(w.stop, count)) for w in reading.words if w.first < count]
    late = (
        w._replace(first=w.first - gone, stop=w.stop - gone) for w in reading.words[len(early) :]
    )
    spelled = tuple((max(a - gone, 0), b - gone) for a, b in reading.spelled if b > gone)
    rest = Reading(left, tuple(late), spelled=spelled)
    return replace(reading, spoken=said, words=tuple(early)), rest


def middle_of(text: str) -> int | None:
    """Where to halve a text: between clauses if it can, else between words, else letters."""
    for pattern, margin in (
        (_CLAUSE_START, _LEAST_SHARE * len(text)),
        (_WORD_START, 0),
        (_GRAPHEME, 0),
    ):
        found = (match.start() for match in pattern.finditer(text))
        if starts := [start for start in found if margin < start < len(text) - margin]:
            return min(starts, key=lambda start: abs(2 * start - len(text)))
    return None
