"""A locale's words for numbers, units, currencies and months, from Babel and unicode-rbnf."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from babel import Locale, localedata
from babel.numbers import (
    format_compact_decimal,
    get_currency_name,
    get_decimal_symbol,
    get_territory_currencies,
)
from babel.units import format_unit
from unicode_rbnf import RbnfEngine

from ..lexicon import FOREIGN_OPENERS
from ..tokens import Token, lead
from .grammars import SIGNS, Grammar
from .units import UNITS

# A figure ends here, and does not go on as in 1.2.3 or 7:5.
END = r"(?![\w^*@]|[.,:/'’]\d)"
# Past the billions a number is easier to follow digit by digit.
_MOST_DIGITS = 12
_CURRENCY_SIGNS = {"€": "EUR", "$": "USD", "£": "GBP", "¥": "JPY", "₹": "INR", "R$": "BRL"}
_CURRENCY_CODES = "EUR USD GBP CHF JPY CNY INR BRL MXN ARS COP CLP CAD AUD"
_WRITTEN_WITH_DOLLAR = ("MXN", "ARS", "COP", "CLP", "UYU", "DOP", "CUP", "CAD")


class LocaleWords:
    """The words of one locale. A region that CLDR does not know is ignored."""

    def __init__(self, language: str, region: str, grammar: Grammar) -> None:
        regional = f"{language}_{region}"
        self._locale = Locale.parse(
            regional if region and localedata.exists(regional) else language
        )
        spelled = regional if regional in RbnfEngine.get_supported_languages() else language
        self._engine = RbnfEngine.for_language(spelled)
        self.grammar = grammar
        self.signs = dict(zip(SIGNS, grammar.signs.split(","), strict=True))
        self.openers = FOREIGN_OPENERS.get(language, frozenset())
        self._noun = re.compile(grammar.noun)
        self._ordinal_leads = {lead(before): form for before, form in grammar.ordinal_leads.items()}
        self._feminine = re.compile(grammar.feminine)
        self._one = re.compile(rf"{self._engine.format_number(1).text}\b")
        self.spell = lru_cache(maxsize=1024)(self._spell)
        self.decimal_mark = get_decimal_symbol(self._locale)
        self.months = dict(self._locale.months["format"]["wide"])
        self.date_pattern = self._locale.date_formats["long"].pattern
        self.thousand, self.scales = self._scales()
        self.units = self._units()
        self.currencies = self._currencies(region)

    def _spell(self, value: int, form: str = "numbering") -> str:
        rules, grammar = f"spellout-{form}", self.grammar
        if rules not in self._engine.rulesets:
            rules = rules.rpartition("-")[0]  # Its numbers have no gender.
        if grammar.in_hundreds and 1100 <= value < 2000:
            return self.spell(value // 100) + self.spell(100 + value % 100, form)
        said = self._engine.format_number(value, ruleset_names=[rules]).text
        return self._one.sub(grammar.one, said) if grammar.one else said

    def ordinal(self, value: int) -> str:
        return self.spell(value, self.grammar.ordinal_form)

    def year(self, written: str) -> str | None:
        """For the years that some languages say in hundreds."""
        is_early = len(written) == 4 and written[0] == "1"
        return self.spell(int(written), self.grammar.year_form) if is_early else None

    def ordinal_form(self, token: Token) -> str:
        """The form that the words before "3." call for, if they do."""
        leads = self._ordinal_leads
        return next((leads[before] for before in leads if token.follows(before)), "")

    def noun_after(self, token: Token) -> str:
        """The word that a number may be counting, if there is one."""
        word = token.next
        counted = word.gap and word.is_word and self._noun.match(token.source, word.start)
        return word.text if counted else ""

    def digits(self, written: str) -> str:
        """Each digit by its name. Other characters are skipped."""
        return " ".join(self.spell(int(char)) for char in written if char.isdecimal())

    def number(self, whole: str, decimals: str = "", noun: str = "", dative: bool = False) -> str:
        """A number, agreeing with the noun that it counts."""
        if len(whole) > _MOST_DIGITS or (len(whole) > 1 and whole.startswith("0")):
            said = self.digits(whole)
        elif noun and not decimals:
            feminine = self.is_feminine(noun)
            forms = ("m", "r") if dative and whole == "1" else ("masculine", "feminine")
            said = self.spell(int(whole), f"cardinal-{forms[feminine]}")
            if whole == "1" and re.fullmatch(self.grammar.full_one, noun.lower()) and not feminine:
                said = self.spell(1)
        else:
            said = self.spell(int(whole))
        if not decimals:
            return said
        as_number = self.grammar.paired_decimals and len(decimals) == 2 and decimals[0] != "0"
        rest = self.spell(int(decimals)) if as_number else self.digits(decimals)
        return f"{said} {self.grammar.points[self.decimal_mark == '.']} {rest}"

    def is_feminine(self, noun: str) -> bool:
        return bool(noun and self._feminine.fullmatch(noun.split()[0].lower()))

    def is_singular(self, whole: str, decimals: str) -> bool:
        """French says "1,5 mètre", and the others a plural."""
        amount = Decimal(f"{whole[-_MOST_DIGITS:]}.{decimals[:3]}")
        return len(whole) == 1 and self._locale.plural_form(amount) == "one"

    def _scales(self) -> tuple[str, dict[str, tuple[str, str]]]:
        """The word for thousands, and the singular and plural for short forms such as "Mio."."""

        def name(value: int, length: Literal["short", "long"]) -> str:
            written = format_compact_decimal(value, format_type=length, locale=self._locale)
            return " ".join(written.split()[1:])

        scales = {"M": (name(10**6, "long"), name(2 * 10**6, "long"))}
        for value in (10**6, 10**9):
            if len(short := name(2 * value, "short").rstrip(".")) > 1 and " " not in short:
                scales[short] = name(value, "long"), name(2 * value, "long")
        return name(2000, "long"), scales

    def _units(self) -> dict[str, tuple[str, str]]:
        """The singular and plural for each symbol, and for the locale's own, such as "Go"."""
        units = {}
        for symbol, unit in UNITS.items():
            one, many = (format_unit(n, unit, "long", locale=self._locale) for n in (1, 2))
            units[symbol] = " ".join(one.split()[1:]), " ".join(many.split()[1:])
            if unit.startswith(("digital", "duration")):
                short = format_unit(2, unit, "short", locale=self._locale).lstrip("2").strip()
                units.setdefault(short, units[symbol])
        for symbol, names in self.grammar.units.items():
            one, many = names.split(",")
            units[symbol] = one, many
        return units

    def _currencies(self, region: str) -> dict[str, tuple[str, str, str]]:
        """The singular, plural and code for each sign. A sign is said without its country."""
        own = [code for code in get_territory_currencies(region) if code in _WRITTEN_WITH_DOLLAR]
        codes = {code: code for code in _CURRENCY_CODES.split()} | {"US$": "USD"}
        signs = _CURRENCY_SIGNS | ({"$": own[0]} if own else {})
        currencies = {}
        for written, code in (codes | signs).items():
            one, many = (get_currency_name(code, n, self._locale) for n in (1, 2))
            if written in signs:
                one, many = (re.split(r"[\s-]", name)[self.grammar.head] for name in (one, many))
            currencies[written] = one, many, code
            if written in ("€", "$", "R$"):  # "18,40 Euro"
                currencies |= dict.fromkeys((one.lower(), many.lower(), many), (one, many, code))
        return currencies
