"""The English rules, in order: the more particular a pattern, the sooner it claims its text."""

from collections.abc import Callable

from ..slots import Rules
from .abbreviations import read_abbreviations
from .addresses import read_addresses
from .dates import date_rules, read_times
from .identifiers import read_identifiers
from .measures import read_measures, read_rates
from .money import read_money
from .quantities import join_thousands, read_quantities, read_ranges, read_signs, unpack_fractions
from .roman import read_roman_numerals
from .symbols import read_operators, read_symbols


def _rules(*, day_first: bool) -> Rules:
    return Rules(
        r"\S",
        read_addresses,
        read_abbreviations,
        read_roman_numerals,
        unpack_fractions,
        Rules(r"\d", date_rules(day_first=day_first), read_times),
        read_operators,
        Rules(
            r"\d",
            join_thousands,
            read_signs,
            read_money,
            read_identifiers,
            read_ranges,
            read_measures,
            read_quantities,
        ),
        read_rates,
        read_symbols,
    )


_MONTH_FIRST, _DAY_FIRST = _rules(day_first=False), _rules(day_first=True)


def english_rules(language: str | None) -> Callable[[str], str]:
    """The rules for a voice. 03/04/2031 is in March for "en" and "en-US", elsewhere in April."""
    region = (language or "")[3:5].upper()
    return _MONTH_FIRST if region in ("", "US") else _DAY_FIRST
