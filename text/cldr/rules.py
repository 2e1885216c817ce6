"""One set of rules for every language with a grammar. What they cannot read stays as written."""

import re
from collections.abc import Sequence
from functools import partial

from ..slots import DASH, Match, Rule, Rules, any_of, apart, between, followed, full_stop, preceded
from .grammars import GRAMMARS, SIGNS
from .words import Words

# A number stands alone. In A4, 1.2.3, 3/4 or 7:5 it is left to the model.
_START = r"(?<![\w.,:/^*#])(?<!\w[-@])(?<!\d['’])"
_END = r"(?![\w^*@]|[.,:/'’]\d)"
# 1.234,5 or 1,234.5, whose last mark is a decimal one unless three digits follow it.
_AMOUNT = (
    r"(?P<amount>[1-9]\d{0,2}(?P<group>[.,'’\s])\d{3}(?:(?P=group)\d{3}){0,3}"
    r"(?:(?!(?P=group))[.,]\d++)?(?!\d)|\d++(?:[.,]\d++)?)"
)
_SIGN = re.compile(r"[^\w\s.,;:!?)]")
_OPERAND = re.compile(r"(?:[\d)]|(?<![\w'’])[b-df-z])\s?\Z")
_CODE = re.compile(
    r"(?i)(?:code|c[oó]digo|codice|nummer|postleitzahl|t[eé]l[eé](?:fon[eo]?|phone)"
    r"|n[uú]m[eé]ro\s(?:d[eio]\s|d['’])(?:pedido|commande|ordine|cuenta|compte|cont[ao]|cliente?)"
    r"|\b(?:pin|tan|otp|plz|cep|cap|t[eé]l))\b[^\d,;]{0,32}\Z"
)
_DATE_PART = re.compile(r"'([^']*)'|\w+")
_VOWEL = re.compile("[aeiouéè]")


def _after(lead: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)\b(?:{lead})\s\Z")


class CldrRules:
    """The rules for one locale, in order: the more particular a pattern, the sooner it applies."""

    def __init__(self, language: str, region: str) -> None:
        self._grammar = grammar = GRAMMARS[language]
        self._words = words = Words(language, region, grammar)
        self._signs = dict(zip(SIGNS, grammar.signs.split(","), strict=True))
        self._leads = [(_after(lead), form) for lead, form in grammar.ordinal_leads.items()]
        self._clock_lead = _after(grammar.clock_lead)
        self._dative_lead = _after(grammar.dative_lead)
        self._month = re.compile(rf"(?i)\s(?:de\s)?(?:{'|'.join(words.months.values())})\b")
        self._noun = re.compile(rf"\s({grammar.noun})\b")
        self.spelling = self._signs | {str(digit): words.spell(digit) for digit in range(10)}

        sign, unit = any_of(words.currencies), any_of(words.units)
        scales = f"{grammar.scales}|{words.thousand}"
        # A lone "M" is millions only of money.
        short = rf"(?!M\b(?!\s?(?:{sign})))(?P<short>{any_of(words.scales)})\b(?:\.(?=\s\S))?"
        amount = rf"{_AMOUNT}(?:\s(?P<scale>{scales})\b)?"
        day, month, year = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>[12]\d{3})"
        clock = rf"(?:\s?(?:{grammar.clock_word})\b)"
        hour, minute = r"(?P<hour>[01]?\d|2[0-4])", r"(?P<minute>[0-5]\d)"
        figures = Rules(
            r"\d",
            Rule(rf"{_START}{year}-{month}-{day}{_END}", self._date),
            Rule(rf"{_START}{day}([./-]){month}\2{year}{_END}", self._date),
            Rule(rf"{_START}(?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d\d){_END}", self._date),
            Rule(rf"{_START}{day}\.{month}\.(?P<year>(?:\d\d)?){_END}", self._short_date),
            Rule(
                rf"{_START}(?:\+|\(?0)\d{{1,10}}+\)?(?:[\s./-]\d{{1,10}}+){{1,6}}{_END}",
                self._phone,
            ),
            Rule(rf"{_START}\d++(?:-\d++){{2,6}}{_END}", self._phone),
            Rule(rf"{_START}(?:\(\d\d\)\s?)?\d{{3,5}}-\d{{3,4}}(?<!00){_END}", self._local_phone),
            Rule(rf"{_START}\d++(?:\s\d{{2,4}}){{0,5}}{_END}", self._code),
            Rule(r"(?<=[\d)])(\s?)([*x-])(\s?)(?=\d[\d\s.,+*x-]{0,16}=)", self._operator),
            Rule(rf"(?<=[\d%€h.])(?<!\D[.h]){DASH}(?=(?:{sign})?\d)", self._range),
            Rule(rf"(?<![^\s(=])[-–](?=(?:{sign})?\d)", f"{self._signs['−']} "),
            Rule(rf"{_START}{hour}:{minute}{clock}?{_END}", self._time),
            Rule(rf"{_START}{hour}(?:\s?h\s?{minute}(?:min)?){_END}", self._time),
            Rule(rf"{_START}{hour}\.{minute}(?P<word>{clock})?{_END}", self._dotted_time),
            Rule(rf"{_START}{_AMOUNT}\s?{short}", self._scale),
            Rule(rf"{_START}(\d{{1,3}})\.(?=\s\w)", self._dotted_ordinal),
            *(
                Rule(rf"{_START}(\d{{1,4}})(?:{mark})(?![CF]\b)", partial(self._ordinal, form=form))
                for mark, form in grammar.ordinal_marks.items()
            ),
            Rule(
                rf"{_START}(?:\$(?=[\d.,]+\s[^\W\d]))?{amount}(?:,[-–])?\s?(?:d[ei]\s|d['’])?"
                rf"(?P<sign>{sign})(?!\w)",
                self._money,
            ),
            Rule(rf"(?<!\w)(?![^\W\d][a-zó])(?P<sign>{sign})\s?{amount}{_END}", self._money),
            Rule(rf"{_START}{amount}\s?(?P<unit>{unit})(?![\w'’-]|\.\w)", self._measure),
            Rule(rf"{_START}{_AMOUNT}{_END}", self._plain),
        )
        self.read = Rules(
            rf"[\d{''.join(SIGNS)}]",
            Rule(rf"(?<![-=<>~])[<>~](?=\s?(?:{sign}|-)?\s?\d)|(?<=\s)&(?=\s)", self._sign),
            figures,
            Rule(r"(?<![-+=<>!])[+−×÷=±](?![+=>])", self._sign),
        )

    def cardinal(self, value: int) -> str:
        return self._words.spell(value)

    def ordinal(self, value: int) -> str:
        return self._words.spell(value, self._grammar.ordinal_form)

    def date(self, year: str, month: int, day: int) -> str:
        """CLDR's own long form, such as "d. MMMM y", from its first given part to its last."""
        fields = {"d": str(day or ""), "MMMM": self._words.months.get(month, ""), "y": year}
        pattern = self._words.date_pattern
        given = [part for part in _DATE_PART.finditer(pattern) if fields.get(part[0])]
        shown = pattern[given[0].start() : given[-1].end()]
        return _DATE_PART.sub(lambda part: part[1] or fields[part[0]], shown)

    def _sign(self, match: Match) -> str:
        said = self._signs[match[0]]
        if match[0] in "<>" and not preceded(match, _OPERAND):
            said = self._grammar.bounds[match[0] == ">"]
        return apart(match, said) + " " * followed(match, _SIGN)

    def _operator(self, match: Match) -> str:
        return f"{match[1] or ' '}{self._signs['−' if match[2] == '-' else '×']}{match[3] or ' '}"

    def _range(self, match: Match) -> str | None:
        """The space before the dash in "5 -3" makes it a sign."""
        return None if match["before"] and not match["after"] else between(match, self._grammar.to)

    def _phone(self, match: Match) -> str | None:
        groups = re.findall(r"\d+", match[0])
        if sum(map(len, groups)) < 7:
            return None
        plus = f"{self._signs['+']} " * match[0].startswith("+")
        paired = all(len(group) <= 2 for group in groups)  # 01 23 45 67 89
        return plus + ", ".join(map(self._words.number if paired else self._words.digits, groups))

    def _local_phone(self, match: Match) -> str | None:
        """91234-5678 is no range, since it falls."""
        *_, first, last = map(int, re.findall(r"\d+", match[0]))
        return self._phone(match) if first > last or match[0][0] == "(" else None

    def _code(self, match: Match) -> str | None:
        if len(match[0]) < 4 or match[0].endswith("000") or not preceded(match, _CODE):
            return None
        return ", ".join(map(self._words.digits, match[0].split()))

    def _scale(self, match: Match) -> str:
        names = self._words.scales[match["short"]]
        return f"{match['amount']} {names[not self._words.is_singular(*self._amount(match))]}"

    def _short_date(self, match: Match) -> str | None:
        """The German "am 3.10.", where "Version 3.10." merely ends a sentence."""
        if not any(preceded(match, lead) for lead, _ in self._leads):
            return None
        said = self._date(match)
        return said and said.rstrip() + full_stop(match)

    def _date(self, match: Match) -> str | None:
        day, month = int(match["day"]), int(match["month"])
        if not (1 <= day <= 31 and 1 <= month <= 12):
            return None
        return self.date(match["year"], month, day)

    def _time(self, match: Match) -> str:
        hour, minute = int(match["hour"]), int(match["minute"])
        return (self._grammar.minutes if minute else self._grammar.hour).format(
            hour=self._words.spell(hour, self._grammar.hour_form),
            hours=self._words.units["h"][not self._words.is_singular(str(hour), "")],
            minute=self._words.spell(minute),
        )

    def _dotted_time(self, match: Match) -> str | None:
        sure = "Uhr" in (match["word"] or "") or preceded(match, self._clock_lead)
        return self._time(match) if sure else None

    def _ordinal(self, match: Match, form: str) -> str:
        return self._words.spell(int(match[1]), form)

    def _dotted_ordinal(self, match: Match) -> str | None:
        form = next((form for lead, form in self._leads if preceded(match, lead)), None)
        if not form and self._leads and followed(match, self._month):
            form = "ordinal-r"
        return form and self._ordinal(match, form)

    def _amount(self, match: Match) -> tuple[str, str]:
        """The digits before and after the decimal mark."""
        *groups, last = re.split(r"\D", match["amount"])
        mark = match["amount"][-len(last) - 1 :][0]
        grouped = mark == match["group"] and (len(groups) > 1 or mark != self._words.decimal_mark)
        return ("".join(groups) + last, "") if grouped or not groups else ("".join(groups), last)

    def _counted(self, match: Match, whole: str, decimals: str, names: Sequence[str]) -> str:
        scale = match["scale"]
        name = names[bool(scale) or not self._words.is_singular(whole, decimals)]
        dative = preceded(match, self._dative_lead)
        said = self._words.number(whole, decimals, scale or name, dative)
        if scale:
            said += f" {scale}"
        if not re.search(rf"(?:{self._grammar.scales})\Z", said):
            return f"{said} {name}"
        elides = self._grammar.elided_of and _VOWEL.match(name)
        return f"{said} {self._grammar.elided_of if elides else self._grammar.of}{name}"

    def _money(self, match: Match) -> str:
        *names, code = self._words.currencies[match["sign"]]
        whole, decimals = self._amount(match)
        if match["scale"] or len(decimals) != 2:
            return self._counted(match, whole, decimals, names)
        said = self._counted(match, whole, "", names)
        if not (cents := int(decimals)):
            return said
        named = bare = self._words.spell(cents)
        if minor := self._grammar.hundredths.get(code):
            named = self._counted(match, str(cents), "", minor.split())
            if whole == "0":
                return named
        return self._grammar.cents.format(whole=said, cents=bare, named=named)

    def _measure(self, match: Match) -> str:
        names = self._words.units[match["unit"]]
        whole, decimals = self._amount(match)
        if " " in names[0] and match["unit"] in "%‰":  # "por ciento" is no noun to agree with
            return f"{self._words.number(whole, decimals)} {names[0]}"
        return self._counted(match, whole, decimals, names)

    def _plain(self, match: Match) -> str:
        whole, decimals = self._amount(match)
        noun = self._noun.match(match.string, match.end())
        if whole == match[0]:
            if followed(match, self._month):
                first = self._words.spell(1, self._grammar.first_day)
                return first if whole == "1" else self._words.number(whole)
            if len(whole) > 6 and not whole.endswith("000"):
                return self._words.digits(whole)
            if len(whole) == 4 and whole[0] == "1" and not (noun and whole.endswith("0")):
                return self._words.spell(int(whole), self._grammar.year_form)
        dative = preceded(match, self._dative_lead) and not (noun and noun[1] == "Uhr")
        return self._words.number(whole, decimals, noun[1] if noun else "", dative)
