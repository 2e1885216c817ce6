"""Takes a written word apart, into what is said and the punctuation that Kokoro knows."""

from typing import NamedTuple

import regex

MARKS = ';:,.!?—…"()“”'

_OUTSIDE = r"[\p{P}--[%&@#/*§]]"
_PARTS = regex.compile(rf"(?V1s)([{_OUTSIDE}--⟦]*)(.*?)([{_OUTSIDE}--⟧]*)")
_ALIKE = {"«": "“", "»": "”", "„": "“", "[": "(", "]": ")", "{": "(", "}": ")", "–": "—", "―": "—"}
_ALIKE |= {"।": ".", "॥": ".", "。": ".", "，": ",", "！": "!", "？": "?"}
_AS_KNOWN = str.maketrans(_ALIKE)
# A longer row of marks says no more, and the model would hold each of them.
_MOST_MARKS = 3


class PunctuatedWord(NamedTuple):
    before: str
    text: str
    after: str

    def around(self, phonemes: str) -> str:
        return self.before + phonemes + self.after


def take_apart(written: str) -> PunctuatedWord:
    if written.isalpha():
        return PunctuatedWord("", written, "")
    parts = _PARTS.fullmatch(written)
    assert parts
    before, text, after = parts.groups()
    if not text:
        return PunctuatedWord("", "", "—" if set(written) == {"-"} else marks(written))
    return PunctuatedWord(
        marks(before).replace('"', "“").lstrip("."), text, marks(after).replace('"', "”")
    )


def marks(written: str) -> str:
    known = written.replace("--", "—").translate(_AS_KNOWN)
    return "".join(mark for mark in known if mark in MARKS).replace("...", "…")[:_MOST_MARKS]
