"""Ways of writing a number that many languages share: Roman numerals and fractions."""

import re
import unicodedata
from typing import NamedTuple

from .tokens import Token

VULGAR = "[¼-¾⅐-⅞]"
_ROMAN = re.compile(r"M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})")
_LETTERS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_FRACTION = re.compile(
    rf"(?:(?P<whole>\d{{1,3}})(?:[ -]|(?={VULGAR})))?"
    rf"(?P<part>\d{{1,5}}[/⁄]\d{{1,5}}(?![/⁄]\d)|{VULGAR})"
)
DENOMINATORS = frozenset([*range(2, 11), 12, 16, 32, 64, 100, 1000])


def roman(text: str) -> int:
    """The value of a numeral in capitals, or 0 if it is none."""
    if "Ⅰ" <= text <= "ⅿ":
        text = unicodedata.normalize("NFKC", text).upper()
    if not (text and _ROMAN.fullmatch(text)):
        return 0
    values = [_LETTERS[letter] for letter in text]
    return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))


class Fraction(NamedTuple):
    """3/4, ½ or 1 1/2. ``first`` and ``last`` are the tokens of the part after ``whole``."""

    whole: str
    top: int
    bottom: int
    first: Token
    last: Token

    @property
    def is_common(self) -> bool:
        """Whether it is one that people measure with, and not such as 24/7 or 120/80."""
        return 0 < self.top < self.bottom and self.bottom in DENOMINATORS


def fraction_at(token: Token) -> Fraction | None:
    if not (shape := token.match(_FRACTION)):
        return None
    whole, part = shape.groups["whole"] or "", unicodedata.normalize("NFKC", shape.groups["part"])
    top, bottom = map(int, re.split("[/⁄]", part))
    first = shape.last if shape.last.text == shape.groups["part"] else shape.last.prev.prev
    found = Fraction(whole, top, bottom, first, shape.last)
    return found if found.is_common or not whole else None
