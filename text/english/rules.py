"""The English rules, in order: the more particular a pattern, the sooner it claims its text."""

from ..slots import Rules
from .abbreviations import read_abbreviations
from .addresses import read_addresses
from .calendar import read_months, read_weekdays
from .dates import date_rules
from .identifiers import read_identifiers, read_masks, read_versions
from .measures import read_measures, read_rates, read_units
from .money import read_money
from .quantities import join_thousands, read_quantities, read_ranges, read_signs, unpack_fractions
from .roman import read_roman_numerals
from .symbols import keypad_rules, read_operators, read_symbols
from .times import read_times


def _rules(*, american: bool) -> Rules:
    return Rules(
        r"\S",
        read_addresses,
        read_weekdays,
        read_months,
        read_abbreviations,
        read_roman_numerals,
        unpack_fractions,
        date_rules(day_first=not american),
        read_times,
        read_masks,
        keypad_rules("pound" if american else "hash"),
        read_identifiers,
        read_operators,
        Rules(
            r"\d",
            join_thousands,
            read_signs,
            read_money,
            read_versions,
            read_ranges,
            read_measures,
        ),
        read_units,
        read_quantities,
        read_rates,
        read_symbols,
    )


# In America 03/04/2031 is in March and # is the pound key.
AMERICAN, INTERNATIONAL = _rules(american=True), _rules(american=False)
