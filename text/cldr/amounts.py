"""Numbers that count or measure: money, units, fractions and ordinals."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..numerals import fraction_at
from ..speller import begins
from ..tokens import DASHES, Role, Token, any_of, lead
from .units import UNITS
from .words import LocaleWords

# 1.234,5 or 1,234.5, whose last mark is a decimal one unless three digits follow it.
_AMOUNT = re.compile(
    r"[1-9]\d{0,2}(?P<group>[.,'’ ])\d{3}(?:(?P=group)\d{3}){0,3}(?:(?!(?P=group))[.,]\d++)?(?!\d)"
    r"|\d++(?:[.,]\d++)?"
)
EQUATION = re.compile(r" ?\d[\d .,+*x-]{0,16}=")
_AFTER_TIMES = re.compile(r"[ /][^\W\d]{2}")
_VOWEL = re.compile("[aeiouéè]")


class _Amount(NamedTuple):
    """A number, and any word after it such as "million"."""

    whole: str
    decimals: str
    scale: str
    last: Token


def _with_no_cents(last: Token) -> Token:
    """The end of an amount that may be written as "5,-"."""
    dash = last.right.right
    return dash if last.right.text == "," and dash.text[:1] in DASHES else last


class Amounts:
    """The classes of one locale."""

    def __init__(self, words: LocaleWords) -> None:
        self._words, self._grammar = words, words.grammar
        grammar = words.grammar
        self._hour_lead, self._dative_lead = lead(grammar.hour_lead), lead(grammar.dative_lead)
        self._month = re.compile(rf"(?i) (?:de )?(?:{'|'.join(words.months.values())})\b")
        self._scale = re.compile(f"{grammar.scales}|{words.thousand}")
        self._currency = re.compile(rf"(?:d[ei] |d['’])?(?P<sign>{any_of(words.currencies)})")
        self._unit = re.compile(rf"{any_of(words.units)}(?![\w'’]|-\D|\.\w)")
        self._ordinal_marks = [
            (re.compile(rf"(?:{mark})(?![CF]\b)"), form)
            for mark, form in grammar.ordinal_marks.items()
        ]

    def starts_at(self, token: Token) -> bool:
        """Whether an amount begins here."""
        sign = token.match(self._currency)
        return (sign.last.next if sign else token).is_figure

    def quantity(self, figure: Token) -> bool:
        """A number, with its currency or unit if it has one."""
        if not (amount := self._amount(figure)):
            return False
        after = _with_no_cents(amount.last).next
        if (sign := after.match(self._currency)) and not sign.last.right.is_alnum:
            return figure.say(
                self._money(figure, amount, sign.groups["sign"]), Role.MEASURE, sign.last
            )
        if unit := amount.last.next.match(self._unit):
            names = self._words.units[unit.groups[0]]
            if " " in names[0] and unit.groups[0] in "%‰":  # "por ciento" is no noun to agree with
                said = f"{self._words.number(amount.whole, amount.decimals)} {names[0]}"
            else:
                said = self._counted(figure, amount, names)
            return figure.say(said, Role.MEASURE, unit.last)
        after = amount.last.right
        if after.text == "x" and after.precedes(_AFTER_TIMES):
            said = self._counted(figure, amount, self._grammar.times)
            return figure.say(said, Role.MEASURE, after)
        if after.is_alnum and not (after.text == "x" and after.precedes(EQUATION)):
            return False
        if (
            after.text in ("^", "@")
            or (after.text == "/" and after.right.is_figure)
            or after.text in ("²", "³")
        ):
            return False
        return self._plain(figure, amount)

    def rate(self, slash: Token) -> bool:
        """10 mg/5 ml, 5 €/kg and 3 fois/jour, but 23 kg/50 lb is one weight given twice."""
        before, after, per = slash.prev, slash.next, self._grammar.per
        measured = before.role is Role.MEASURE
        if not (measured or (before.is_word and before.prev.role is Role.NUMBER)):
            return False
        if not (unit := (after.next if after.is_figure else after).match(self._unit)):
            periodic = re.fullmatch(self._grammar.periods, after.text)
            return bool(periodic or (measured and after.is_word)) and slash.say(per)
        first, second = (UNITS.get(s, s).partition("-")[0] for s in (before.text, unit.groups[0]))
        if after.is_figure:
            return slash.say("," if first == second else per)
        name = self._words.units[unit.groups[0]][0]
        return slash.say(per) and after.say(name, Role.MEASURE, unit.last)

    @begins(r"[^\w,.]|[A-Z]{1,3}\|")
    def sign_first(self, token: Token) -> bool:
        """€ 5 and $50 pesos."""
        if not (token.next.is_figure or token.right.text == "$") or token.left.is_alnum:
            return False
        sign = token.match(self._currency)
        if (
            not sign
            or sign.groups[0][1:2].islower()
            or not (amount := self._amount(sign.last.next))
        ):
            return False
        last = _with_no_cents(amount.last)
        again = last.next.match(self._currency) if last.next.is_word else None
        last = again.last if again and not again.last.next.is_figure else last
        if last.right.is_alnum:
            return False
        written = again.groups["sign"] if again and last is again.last else sign.groups["sign"]
        return token.say(self._money(token, amount, written), Role.MEASURE, last)

    @begins(r"[^0]|0+\|(?:[-/⁄]| 0| ?[¼-¾⅐-⅞])")
    def fraction(self, figure: Token) -> bool:
        """Only one that measures something, since 3/4 alone may be a date."""
        if not ((found := fraction_at(figure)) and found.is_common):
            return False
        grammar, words, last = self._grammar, self._words, found.last
        unit = last.next.match(self._unit)
        names = words.units[unit.groups[0]] if unit else None
        noun = names[0] if names else self._words.noun_after(last)
        linked = last.next.text in ("de", "di", "der", "des", "von", "del", "da", "do", "du")
        if not (noun or linked or found.whole or found.first is last or last.prev.text == "⁄"):
            return False
        feminine, top = words.is_feminine(noun), words.spell(found.top, "cardinal-masculine")
        if found.bottom == 2:
            said = grammar.half[2 if re.fullmatch(grammar.neuter, noun.lower()) else feminine]
            if found.whole:
                said = grammar.and_a_half.format(
                    whole=words.number(
                        found.whole, noun=noun or "-" * bool(self._grammar.ordinal_leads)
                    ),
                    half=said,
                )
        else:
            part = grammar.parts.get(str(found.bottom)) or words.ordinal(found.bottom)
            if self._grammar.ordinal_leads:  # "dritte" gives "Drittel"
                part = f"{part.title()}l"
            elif found.top > 1 and grammar.plural_parts:
                part = part[:-1] + "i" if grammar.elided_one else part.removesuffix("s") + "s"
            said = f"{top} {part}"
            if found.whole:
                said = f"{words.number(found.whole)} {words.signs['&']} {said}"
            said += f" {grammar.of}".rstrip() * bool(noun and not linked and not found.whole)
        if unit and names:
            return figure.say(f"{said} {names[bool(found.whole)]}", Role.MEASURE, unit.last)
        return figure.say(said, Role.NUMBER, last)

    @begins(r".*\|(?:\S| 000$)")
    def ordinal(self, figure: Token) -> bool:
        if not (amount := self._amount(figure)) or amount.decimals or len(amount.whole) > 6:
            return False
        value, dot = int(amount.whole), amount.last.right
        for mark, form in self._ordinal_marks:
            if shape := dot.match(mark):
                noun = self._words.noun_after(shape.last)
                form = (
                    self._grammar.clipped_ordinal if noun and form == "ordinal-masculine" else form
                )
                return figure.say(self._words.spell(value, form), Role.NUMBER, shape.last)
        if not self._grammar.ordinal_leads or dot.text != "." or value > 999 or not dot.next.gap:
            return False
        form = self._words.ordinal_form(figure) or "ordinal-r" * (
            dot.precedes(self._month) or dot.next.text.islower()
        )
        goes_on = dot.next.is_alnum and dot.next.text not in self._words.openers
        return (
            bool(form) and goes_on and figure.say(self._words.spell(value, form), Role.NUMBER, dot)
        )

    def _amount(self, figure: Token) -> _Amount | None:
        if not (shape := figure.match(_AMOUNT)):
            return None
        written, last = shape.groups[0], shape.last
        *groups, end = re.split(r"\D", written)
        mark = written[-len(end) - 1 :][0]
        grouped = mark == shape.groups["group"] and (
            len(groups) > 1 or mark != self._words.decimal_mark
        )
        whole, decimals = (
            ("".join(groups) + end, "") if grouped or not groups else ("".join(groups), end)
        )
        after = last.next
        # A lone "M" is millions only of money.
        if after.text in self._words.scales and (
            after.text != "M" or after.next.match(self._currency)
        ):
            scale = self._words.scales[after.text][not self._words.is_singular(whole, decimals)]
            return _Amount(
                whole,
                decimals,
                scale,
                after if after.dot.is_last and not after.dot.next.text else after.dot,
            )
        if after.gap and self._scale.fullmatch(after.text):
            return _Amount(whole, decimals, after.text, after)
        return _Amount(whole, decimals, "", last)

    def _plain(self, figure: Token, amount: _Amount) -> bool:
        whole, decimals, scale, last = amount
        words, noun = self._words, scale or self._words.noun_after(last)
        said = None
        if whole == figure.text and not scale:
            if figure.precedes(self._month):
                said = (
                    words.spell(1, self._grammar.first_day) if whole == "1" else words.number(whole)
                )
            elif len(whole) > 6 and not whole.endswith("000"):
                said = words.digits(whole)
            elif len(whole) < 3 and not noun and figure.follows(self._hour_lead):
                said = words.spell(int(whole), self._grammar.hour_form)
            elif whole == "1" and self._elides(noun):
                return figure.say(self._grammar.elided_one + noun, Role.NUMBER, last.next)
            elif not (noun and whole.endswith("0")):
                said = self._words.year(whole)
        dative = whole == "1" and noun != "Uhr" and figure.follows(self._dative_lead)
        said = said or f"{words.number(whole, decimals, noun, dative)} {scale}".rstrip()
        return figure.say(said, Role.NUMBER, last)

    def _elides(self, noun: str) -> bool:
        return bool(self._grammar.elided_one and _VOWEL.match(noun)) and self._words.is_feminine(
            noun
        )

    def _counted(self, token: Token, amount: _Amount, names: Sequence[str]) -> str:
        whole, decimals, scale, _ = amount
        grammar, words = self._grammar, self._words
        name = names[bool(scale) or not words.is_singular(whole, decimals)]
        if (whole, decimals, scale) == ("1", "", "") and self._elides(name):
            return grammar.elided_one + name
        dative = whole == "1" and token.follows(self._dative_lead)
        number = words.number(whole, decimals, scale or name, dative)
        said = f"{number} {scale}".rstrip()
        if not re.search(rf"(?:{grammar.scales})\Z", said):
            return f"{said} {name}"
        of = grammar.elided_of if grammar.elided_of and _VOWEL.match(name) else grammar.of
        return f"{said} {of}{name}"

    def _money(self, token: Token, amount: _Amount, sign: str) -> str:
        *names, code = self._words.currencies[sign]
        if amount.scale or len(amount.decimals) != 2:
            return self._counted(token, amount, names)
        said = self._counted(token, amount._replace(decimals=""), names)
        if not (cents := int(amount.decimals)):
            return said
        named = bare = self._words.spell(cents)
        if minor := self._grammar.hundredths.get(code):
            named = self._counted(token, _Amount(str(cents), "", "", token), minor.split())
            if amount.whole == "0":
                return named
        return self._grammar.cents.format(whole=said, cents=bare, named=named)
