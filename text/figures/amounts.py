"""A number or a range as it is written, with the scale and the unit that go with it."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ..tokens import EDGE, Role, Token, any_of

# A longer run of digits is no amount. A scale, such as "million", can still make one larger.
MOST_DIGITS = 15
# What follows an operator in a sum.
EQUATION = r"[-+×÷*/\d.,() ]{1,40}[=≥≤≈]"
# An abbreviation's dot is kept where it may end the sentence too.
DOT = r"(?:\.(?=[,;:/]| ?[\d(₽$€а-яё\u0900-\u097f]| [А-Я]{2}))?"
_SYMBOL_ENDS = r"(?![A-Za-zА-яЁё\u0900-\u0963²³])(?!(?<=[A-Za-z])\d(?![\d.]*[ms]))"


class Number(NamedTuple):
    """The digits on either side of the decimal mark."""

    whole: str
    decimals: str = ""

    @property
    def value(self) -> int:
        return int(self.whole)

    def equals(self, value: int) -> bool:
        return not self.decimals and self.value == value


class Amount(NamedTuple):
    """``numbers`` has two for a range. ``unit`` is a unit or a currency, as it is written."""

    token: Token
    numbers: tuple[Number, ...]
    scale: str
    unit: str
    end: int

    def precedes(self, phrase: re.Pattern[str]) -> re.Match[str] | None:
        return phrase.match(self.token.source, self.end)

    @property
    def is_bare(self) -> bool:
        """Whether it is whole numbers and nothing else."""
        return not (self.scale or self.unit or any(number.decimals for number in self.numbers))

    def say(self, words: str, end: int = 0) -> bool:
        """``end`` takes in some of the text after it."""
        role = Role.MEASURE if self.unit else Role.NUMBER
        return say_through(self.token, end or self.end, words, role)


class Notation:
    """How a language writes amounts. ``number`` has two groups: the whole part and the decimals."""

    def __init__(
        self,
        number: str,
        scales: Collection[str],
        units: Collection[str],
        currencies: Collection[str],
    ) -> None:
        self._number = re.compile(number)
        self.currency = money = f"{any_of(currencies)}\\.? ?"
        self.unit = rf" ?(?P<unit>{any_of([*units, *currencies])})(?:(?<=[%‰°$€₽])|{_SYMBOL_ENDS})"
        self.unit += rf"(?:(?<=[а-я\u0941]){DOT})?"
        self._amount = re.compile(
            rf"(?P<money>{money})?(?P<low>{number})"
            rf"(?:(?:[-~—]| ~ )(?!{EQUATION}|0\d)(?(money)(?:{money})?)"
            rf"(?P<high>{number})(?![:/]\d))?"
            rf"(?: ?(?P<scale>{any_of(scales)}){_SYMBOL_ENDS}{DOT})?(?(money)|(?:{self.unit})?)"
        )

    def amount_at(self, token: Token) -> Amount | None:
        if not (found := self._amount.match(token.source, token.start)):
            return None
        parts = (self._number.match(found[end]) for end in ("low", "high") if found[end])
        numbers = tuple(_number(*part.groups("")) for part in parts if part)
        unit = (found["money"] or "").rstrip(". ") or found["unit"] or ""
        return Amount(token, numbers, found["scale"] or "", unit, found.end())


def _number(whole: str, decimals: str) -> Number:
    """Nobody says the zeros of a price such as 12.00."""
    return Number(re.sub(r"\D", "", whole), "" if decimals == "00" else decimals)


def say_through(token: Token, end: int, words: str, role: Role) -> bool:
    """Say the text up to ``end``. That may be within a word, as before the particle of "kg을"."""
    last = token
    while last.end < end and last.next is not EDGE:
        last = last.next
    return token.say(words + last.text[end - last.start :], role, last)
