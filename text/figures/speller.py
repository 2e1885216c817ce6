"""The shapes of figures that these languages share. Each language supplies the words for them."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import ClassVar

import regex
from unicode_rbnf import RbnfEngine

from ..numerals import VULGAR
from ..speller import Class, Speller, begins
from ..tokens import EDGE, SUPERSCRIPTS, Kind, Role, Token
from .amounts import EQUATION, MOST_DIGITS, Amount, Notation, Number, say_through
from .dates import Date, date_at

# Patterns see one form of each digit and mark. Every character keeps its place.
_PLAIN = str.maketrans(
    "０１２３４５６７８９०१२३४५६७८९．：／％＋－−–～〜＝＄￥￦（）⁄\u00a0\u202f\u2009",
    "01234567890123456789.:/%+---~~=$¥₩()/   ",
)
_CLOCK = re.compile(
    r"(?i)([01]?\d|2[0-4])(?::([0-5]\d)(?::([0-5]\d))?(?!:?\d)|(?= ?[ap]\.?m\b))"
    r"(?: ?([ap])(?:m|\.m\.?)(?![a-z]))?",
    re.ASCII,
)
_PHONE = re.compile(
    r"(?:\+\d{1,15}+|\(\d{2,5}\)[ -]?\d{2,8}+|0\d{1,10}+|[78](?= \(?\d{3}\)?[ -]\d{3}[ -]\d\d\b)"
    r"|\d{1,6}+(?=-\d++-\d| ?\(\d{2,5}\) ?\d)|\d{4}(?= \d{4} \d{4})|\d{3,4}(?=-(?!\d\d00)\d{4}\b))"
    r"(?:(?:[ -]| ?\(\d{1,5}\)[ -]?)\d{1,10}+(?![:/]\d)){0,6}(?![.,]\d|\d)",
    re.ASCII,
)
_FEWEST_IN_A_PHONE = 7
_CODE = re.compile(r"\d{3,}+(?:[ -]\d{2,6}+){0,5}(?![.,:]?\d)")
_DIGITS = re.compile(rf"0\d++(?![.,]\d)|\d{{{MOST_DIGITS + 1},}}")
_DOTTED = re.compile(r"\d++(?:\.\d++){2,}")
_FRACTION = re.compile(
    rf"(?:(\d{{1,3}})(?: |(?={VULGAR})))?((?<!/)\d{{1,15}}/\d{{1,15}}+(?![/.]\d|\d)|{VULGAR})"
)
_PAIR = re.compile(
    r"(\d{1,6}(?:\.\d{1,3})?)(?:(:| : )|(/)|-(?!0\d))(\d{1,6}+(?:\.\d{1,3})?+)(?!-?\d|:\d)"
)
_INITIAL = re.compile(r"\((\w)\)")
_SUM = re.compile(EQUATION)
_DATE_WORDS = frozenset("年月日代紀旬년월")
_LATIN = re.compile("[A-Za-z]")


class FigureSpeller(Speller, ABC):
    """Finds dates, times, codes, fractions and amounts, and leaves no digit unread."""

    figure = rf"\d+|{VULGAR}|[①-⑳❶-❿]"

    written_number = (
        rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}(?!,?\d)|\d{{1,{MOST_DIGITS}}}+(?!\d))(?:\.(\d+))?"
    )
    day_first = False
    # A mobile number that is written with no marks.
    mobile: ClassVar[re.Pattern[str]]
    # The words around a code, those before a score, and those that show a number to count.
    code_lead: ClassVar[regex.Pattern[str]]
    code_tail = re.compile("(?!)")
    score_lead: ClassVar[regex.Pattern[str]]
    counted: ClassVar[re.Pattern[str]]

    digit_names: Sequence[str]
    scales: Collection[str]
    signs: Mapping[str, str]
    point: str
    minus: str
    to: str
    per: str
    pause = ", "
    weekdays, weekday = "", "{}"  # their initials, and a template
    versus: str  # this and those below are templates
    power: str
    halves_of_day: tuple[str, str]

    def __init__(
        self,
        locale: str,
        units: Iterable[str],
        currencies: Iterable[str],
        own: Mapping[Kind | str, Sequence[Class]] | None = None,
    ) -> None:
        """A language's ``own`` classes come before the shared ones."""
        self._engine = RbnfEngine.for_language(locale)
        self.by_rule = lru_cache(maxsize=4096)(self._by_rule)
        self._notation = Notation(self.written_number, self.scales, [*units], [*currencies])
        self._unit = re.compile(self._notation.unit)
        self._begins_amount = re.compile(rf" ?-?(?:{self._notation.currency})?\d")
        classes: dict[Kind | str, Sequence[Class]] = {
            Kind.FIGURE: (
                self._date, self._pair, self._clock, self._phone, self._code, self._dotted,
                self._fraction, self._amount, self._leftover,
            ),
            Kind.WORD: (self._amount, self._times),
            Kind.SIGN: (
                self._amount, self._phone, self._weekday, self._dash, self._per, self._power,
                self._sign,
            ),
        }  # fmt: skip
        for key, first in (own or {}).items():
            classes[key] = (*first, *classes.get(key, ()))
        self._openers = {*classes, *currencies}
        names = {str(digit): name for digit, name in enumerate(self.digit_names)}
        super().__init__(classes, {**self.signs, **names})

    def read(self, tokens: Iterable[Token]) -> Token | None:
        wanted = [token for token in tokens if not self.leaves(token)]
        plain = wanted[0].source.translate(_PLAIN) if wanted else ""
        for token in wanted:
            token.source = plain
        return super().read(wanted)

    def leaves(self, token: Token) -> bool:
        """That is nearly every word of the language's own script."""
        return token.is_word and not token.text.isascii() and token.text not in self._openers

    # The words.

    def _by_rule(self, value: int, rules: str) -> str:
        return self._engine.format_number(value, ruleset_names=[f"spellout-{rules}"]).text

    def cardinal(self, value: int) -> str:
        return self.by_rule(value, "cardinal")

    def digits(self, written: str) -> str:
        """Each digit by its name, as in a code."""
        return self.space.join(self.digit_names[int(digit)] for digit in written)

    def group(self, written: str) -> str:
        """One group of a telephone number."""
        return self.digits(written)

    def number(self, number: Number) -> str:
        decimals = [self.cardinal(int(digit)) for digit in number.decimals]
        return self.space.join(
            [self.cardinal(number.value), *[self.point] * bool(decimals), *decimals]
        )

    def say_date(self, token: Token, date: Date) -> bool:
        return say_through(token, date.end, self.date(date.year, date.month, date.day), Role.DATE)

    @abstractmethod
    def date(self, year: str, month: int, day: int) -> str: ...

    @abstractmethod
    def time(self, token: Token, hour: int, minute: int, second: int) -> str: ...

    @abstractmethod
    def fraction(self, token: Token, whole: int, top: int, bottom: int) -> str: ...

    @abstractmethod
    def measure(self, said: str, unit: str) -> str:
        """A unit after a fraction that is ``said``, or by itself after "per"."""

    @abstractmethod
    def say_amount(self, amount: Amount) -> bool: ...

    def negative(self, dash: Token) -> str:
        return self.minus

    def until(self, dash: Token) -> str:
        """For a dash between two whole amounts, as in "5 kg-10 kg"."""
        return self.to

    # The classes.

    @begins(r"0+\|[-/.·．／－]")
    def _date(self, token: Token) -> bool:
        date = date_at(token, day_first=self.day_first)
        return date is not None and self.say_date(token, date)

    @begins(r"[(（]\|")
    def _weekday(self, bracket: Token) -> bool:
        """Its initial in brackets, after a date."""
        found = _at(bracket, _INITIAL)
        follows_date = bracket.prev.role is not Role.OTHER or bracket.prev.prev.is_figure
        if not (found and follows_date and found[1] in self.weekdays):
            return False
        return say_through(bracket, found.end(), self.weekday.format(found[1]), Role.DATE)

    def _pair(self, token: Token) -> bool:
        """A score or a ratio. With a dash it is a range instead, if it rises or counts a thing."""
        if not (found := _at(token, _PAIR)):
            return False
        is_named = token.follows(self.score_lead)
        if found[2]:
            fits = is_named or not _at(token, _CLOCK)
        else:
            falls = float(found[4]) <= float(found[1]) < 200 and not token.precedes(_SUM)
            fits = (is_named or (falls and not found[3])) and not self._counts(token, found.end())
        if not fits:
            return False
        sides = (self.number(Number(*found[side].split("."))) for side in (1, 4))
        return say_through(token, found.end(), self.versus.format(*sides), Role.NUMBER)

    def _clock(self, token: Token) -> bool:
        if not (found := _at(token, _CLOCK)):
            return False
        said = self.time(token, int(found[1]), int(found[2] or 0), int(found[3] or 0))
        if found[4] and int(found[1]) <= 12:
            said = self.halves_of_day[found[4] in "pP"].format(said)
        return say_through(token, found.end(), said, Role.TIME)

    def _phone(self, token: Token) -> bool:
        found = _at(token, self.mobile) or _at(token, _PHONE)
        if not found or token.left.is_figure or self._counts(token, found.end()):
            return False
        groups = re.findall(r"\d+", found[0])
        if sum(map(len, groups)) < _FEWEST_IN_A_PHONE or _is_span_of_years(groups):
            return False
        said = self.pause.join(map(self.group, groups))
        plus = f"{self.signs['+']}{self.space}" * found[0].startswith("+")
        return say_through(token, found.end(), plus + said, Role.CODE)

    def _code(self, token: Token) -> bool:
        """By its leading zero or its length, or by the letter or the words before it."""
        found = _at(token, _CODE)
        is_named = found and (
            self.code_tail.match(token.source, found.end())
            or (token.follows(self.code_lead) and not self._counts(token, found.end()))
        )
        if not (
            found and (is_named or (token.left.said is None and _LATIN.match(token.left.text)))
        ):
            found = _at(token, _DIGITS)
            if not found or (len(found[0]) == 2 and self._counts(token, found.end())):
                return False
        said = self.pause.join(map(self.digits, re.findall(r"\d+", found[0])))
        return say_through(token, found.end(), said, Role.CODE)

    def _counts(self, token: Token, end: int) -> bool:
        return bool(self.counted.match(token.source, end) or self._unit.match(token.source, end))

    def _dotted(self, token: Token) -> bool:
        """A version or a network address."""
        if not (found := _at(token, _DOTTED)):
            return False
        if (amount := self._notation.amount_at(token)) and amount.end >= found.end():
            return False
        parts = (
            self.cardinal(int(part)) if re.fullmatch(r"[1-9]?\d", part) else self.digits(part)
            for part in found[0].split(".")
        )
        said = f"{self.space}{self.signs['.']}{self.space}".join(parts)
        return say_through(token, found.end(), said, Role.NUMBER)

    def _fraction(self, token: Token) -> bool:
        if not (found := _at(token, _FRACTION)):
            return False
        top, bottom = map(int, re.split("[/⁄]", unicodedata.normalize("NFKC", found[2])))
        if found[1] and not 0 < top < bottom:
            return False
        said = self.fraction(token, int(found[1] or 0), top, bottom)
        if unit := self._unit.match(token.source, found.end()):
            return say_through(token, unit.end(), self.measure(said, unit["unit"]), Role.MEASURE)
        return say_through(token, found.end(), said, Role.NUMBER)

    def _amount(self, token: Token) -> bool:
        amount = self._notation.amount_at(token)
        return amount is not None and self.say_amount(amount)

    def _leftover(self, token: Token) -> bool:
        """Such as ①."""
        if token.is_whole:
            return token.say(self.digits(token.text), Role.CODE)
        return token.say(self.cardinal(int(unicodedata.numeric(token.text))), Role.NUMBER)

    def _dash(self, dash: Token) -> bool:
        """It subtracts, joins the ends of a range, or makes a number negative."""
        mark, before = dash.source[dash.start : dash.end], dash.prev
        if mark == "~" and _joins_dates(dash):
            return dash.say(self.until(dash))
        if mark not in ("-", "~", "—", "*") or not dash.precedes(self._begins_amount):
            return False
        follows_amount = before.role is not Role.OTHER
        if (follows_amount or before.text == ")") and mark in "-*" and dash.precedes(_SUM):
            return dash.say(self.signs["−" if mark == "-" else "×"])
        if mark == "*" and dash.left.is_figure and dash.right.is_figure:
            return dash.say(self.signs["×"])
        if mark == "*" or before.role is Role.CODE:
            return False
        if bool(dash.gap) == bool(dash.next.gap):
            if mark == "~":
                joins = before.is_alnum and any(map(str.isdecimal, dash.earlier(5)))
                joins = joins or follows_amount
            elif dash.gap:
                joins = before.role in (Role.TIME, Role.DATE)
            else:
                joins = follows_amount or (before.is_word and before.left.is_figure)
            if joins:
                return dash.say(self.until(dash))
        # After a word it is a hyphen, as in "COVID-19", unless the script has no spaces.
        is_hyphen = dash.left.is_alnum and not regex.match(r"\p{Han}|\p{Hiragana}", dash.left.text)
        opens = mark == "-" and dash.right is not EDGE and not is_hyphen
        return opens and dash.say(self.negative(dash))

    @begins(r"x\|")
    def _times(self, letter: Token) -> bool:
        return letter.prev.is_figure and letter.next.is_figure and letter.say(self.signs["×"])

    def _per(self, slash: Token) -> bool:
        left = slash.left
        follows_measure = left.role is Role.MEASURE or (left.is_word and left.prev.is_figure)
        if slash.text not in "/／" or not (follows_measure and slash.right.is_word):
            return False
        return self.say_per(slash)

    def say_per(self, slash: Token) -> bool:
        if unit := self._unit.match(slash.source, slash.end):
            said = self.per + self.space + self.measure("", unit["unit"]).strip()
            return say_through(slash, unit.end(), said, Role.MEASURE)
        return slash.say(self.per)

    def _power(self, sign: Token) -> bool:
        if not (sign.left.is_figure and set(sign.text) <= set(SUPERSCRIPTS) and len(sign.text) < 4):
            return False
        exponent = self.cardinal(int(unicodedata.normalize("NFKC", sign.text)))
        return sign.say(self.power.format(exponent), Role.NUMBER)

    def _sign(self, sign: Token) -> bool:
        mark = sign.source[sign.start : sign.end].replace(">=", "≥").replace("<=", "≤")
        if mark == "." or (mark == "&" and _LATIN.match(sign.left.text)):
            return False
        if mark in ("<", ">", "~") and (
            sign.left.is_word or not sign.precedes(self._begins_amount)
        ):
            return False
        return mark in self.signs and sign.say(self.signs[mark])


def cue(words: str, links: str = ":") -> regex.Pattern[str]:
    """A pattern for ``Token.follows``: one of ``words``, and any few ``links`` such as "is"."""
    return regex.compile(rf"(?ri)(?:{words})(?:{links}|[\s:：#№「“«—-]){{0,8}}")


def _at(token: Token, pattern: re.Pattern[str]) -> re.Match[str] | None:
    return pattern.match(token.source, token.start)


def _joins_dates(tilde: Token) -> bool:
    """As in "12月〜平成18年", where a figure need not touch it. Elsewhere it may be a flourish."""
    return tilde.left.text[-1:] in _DATE_WORDS and any(map(str.isdecimal, tilde.later(4)))


def _is_span_of_years(groups: Sequence[str]) -> bool:
    return len(groups) == 2 and all(re.fullmatch(r"(?:1[6-9]|20)\d\d", each) for each in groups)
