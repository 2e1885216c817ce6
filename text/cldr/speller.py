"""One speller for every language with a grammar. What it cannot read stays as written."""

import re
from collections.abc import Sequence
from functools import partial

from ..numerals import VULGAR
from ..speller import Class, Speller, begins
from ..tokens import DASHES, EDGE, Kind, Role, Token
from .amounts import EQUATION, Amounts
from .codes import code
from .dates import Dates
from .grammars import GRAMMARS
from .names import Names
from .words import LocaleWords


class CldrSpeller(Speller):
    """Reads one locale."""

    figure = rf"\d+(?:[.,:'’]\d+)*|{VULGAR}"

    def __init__(self, language: str, region: str) -> None:
        self._words = words = LocaleWords(language, region, GRAMMARS[language])
        self._amounts = amounts = Amounts(words)
        self._dates = dates = Dates(words)
        # 2-1 is no range, since it does not rise. But hours go round.
        self._score = re.compile(rf"(\d)[-–](\d)(?! ?(?:{words.grammar.clock_word})\b)")
        names, phone = Names(words), partial(code, words)
        classes: dict[Kind | str, Sequence[Class]] = {
            Kind.FIGURE: (
                _is_joined, dates.date, phone, dates.time, amounts.fraction, amounts.ordinal,
                amounts.quantity,
            ),
            Kind.WORD: (amounts.sign_first, self._operator, names.abbreviation, names.numeral),
            Kind.SIGN: (amounts.sign_first, self._operator, self._sign),
            **dict.fromkeys(DASHES, (self._operator, self._range, self._minus)),
            **dict.fromkeys("+(", (phone,)),
            "/": (amounts.rate,),
            "~": (self._range,),
        }  # fmt: skip
        digits = {str(digit): words.spell(digit) for digit in range(10)}
        super().__init__(classes, words.signs | digits)

    def cardinal(self, value: int) -> str:
        return self._words.spell(value)

    def ordinal(self, value: int) -> str:
        return self._words.ordinal(value)

    def date(self, year: str, month: int, day: int) -> str:
        return self._dates.in_words(year, month, day)

    @begins(r"[-*x]\|")
    def _operator(self, token: Token) -> bool:
        """*, x and -, where an equals sign shows them to be operators."""
        if not (token.prev.is_figure or token.prev.text == ")"):
            return False
        return token.precedes(EQUATION) and token.say(
            self._words.signs["−" if token.text == "-" else "×"]
        )

    def _range(self, dash: Token) -> bool:
        """The space before the dash in "5 -3" makes it a minus sign."""
        low = dash.prev
        if not (
            low.role is not Role.OTHER or low.is_figure or (low.left.is_figure and low.text == ".")
        ):
            return False
        if (score := low.match(self._score)) and score.groups[1] >= score.groups[2]:
            return dash.say("")
        even = bool(dash.next.gap or not dash.gap)
        return even and self._amounts.starts_at(dash.next) and dash.say(self._words.grammar.to)

    def _minus(self, dash: Token) -> bool:
        opens = dash.left is EDGE or dash.left.text in "(="
        return opens and self._amounts.starts_at(dash.right) and dash.say(self._words.signs["−"])

    def _sign(self, sign: Token) -> bool:
        text, before, after = sign.text, sign.prev, sign.next
        if text in ("<", ">", "~"):
            if not self._amounts.starts_at(after.next if after.text == "-" else after):
                return False
            variable = before.is_letter and before.text.islower() and before.text not in "aeàèé"
            if text != "~" and not (before.is_figure or before.text == ")" or variable):
                return sign.say(self._words.grammar.bounds[text == ">"])
        elif text == "@" or (text == "&" and not (sign.gap and after.gap)):
            return False
        return text in self._words.signs and sign.say(self._words.signs[text])


def _is_joined(figure: Token) -> bool:
    """In A4, x^2 or 3/4 a figure is left to the model."""
    left = figure.left
    joined = left.is_alnum or (left.text in ("-", "@") and left.left.is_alnum)
    return left.said is None and (joined or left.text in ("/", "^", "*", "#"))
