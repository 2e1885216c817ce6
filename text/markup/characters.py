"""Removes control characters and the like, which break phonemisers, and evens out white space."""

import unicodedata

import regex

from ..boundaries import LINE_BREAKS
from ..excerpt import Excerpt, Marks, Match
from ..tokens import STAND_INS

_LINE_BREAK = regex.compile(f"[{LINE_BREAKS}]")
_STAND_IN = regex.compile(f"[{STAND_INS}]")
_GRAPHEME = regex.compile(r"\X")
_INVISIBLE = (
    rf"[[\p{{Cc}}\p{{Cf}}\p{{Cs}}\p{{Co}}\ufffc-\uffff]--[\s\x1c-\x1f\u200c\u200d{STAND_INS}]]"
)


def _space(gap: Match) -> str:
    return "\n" if _LINE_BREAK.search(gap[0]) else " "


_strip_invisible = Marks(
    r"[^ -~À-ž]| (?=\s)",
    {
        r"\x1b\[[0-9;?]*[A-Za-z]": "",  # a terminal's colour
        r"\u00ad\r?\n *": "",  # a soft hyphen at which the line was broken
        r"[\s\x1c-\x1f]+": _space,
        _INVISIBLE: "",
        # Persian and Indic spelling needs its joiners.
        r"(?<![\p{Arabic}\u0900-\u0dff])[\u200c\u200d]+": "",
    },
)


def without_stand_ins(text: str) -> str:
    """A text must not bring its own."""
    return _STAND_IN.sub("\0", text)


def strip_invisible(excerpt: Excerpt) -> Excerpt:
    """What is left is composed, with one space or one newline between its words."""
    excerpt = _strip_invisible(excerpt)
    if unicodedata.is_normalized("NFC", excerpt.text):
        return excerpt
    letters = _GRAPHEME.finditer(excerpt.text)
    return excerpt.edit((*each.span(), unicodedata.normalize("NFC", each[0])) for each in letters)


def visible(text: str) -> str:
    """``strip_invisible``, where places do not matter."""
    return strip_invisible(Excerpt.of(without_stand_ins(text))).text
