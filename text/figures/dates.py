"""Dates that are written in digits alone."""

import re
from typing import NamedTuple

from ..tokens import Token

_MONTH, _DAY = "(?P<m>0?[1-9]|1[0-2])", r"(?P<d>0?[1-9]|[12]\d|3[01])"
_YEAR = r"(?P<y>[12]\d{3})"
_RECENT_YEAR = r"(?P<y>(?:19|20)\d\d)"
_END = r"(?![-/.]?\d)"
_END_OR_RANGE = r"(?![/.]?\d|-(?!\d{4}[/.])\d)"
_YEAR_FIRST = (
    rf"{_YEAR}(?P<mark>[-/·]|\. ?){_MONTH}(?P=mark){_DAY}{_END_OR_RANGE}"
    r"(?:[日号號일]|\.(?= ?[(가-힣]))?"
)
_MONTH_FIRST = rf"{_MONTH}(?P<mark>[-/]){_DAY}(?P=mark){_YEAR}{_END}"
_DAY_FIRST = (
    rf"{_DAY}(?P<mark>[-/.]){_MONTH}(?P=mark)(?P<y>[12]\d{{3}}|(?<=\d\d[./]\d\d[./])\d\d){_END}"
)
_NO_DAY = (
    rf"{_RECENT_YEAR}(?:/|-(?=0)){_MONTH}{_END}",
    rf"(?=\d\d){_MONTH}[-/]{_RECENT_YEAR}{_END}",
)
# With no year, a zero shows a date, and so does a weekday or a word such as "until" after it.
_HAS_A_ZERO = r"(?=0\d[-/.]\d\d|\d\d[-/]0\d)"
_DATE_WORD = r"(?=[~(]|から|まで|[にの](?:予|発|開|締)|부터|까지)"
_PATTERNS = {
    False: (
        _YEAR_FIRST, _MONTH_FIRST, _DAY_FIRST, *_NO_DAY,
        rf"{_HAS_A_ZERO}{_MONTH}[-/.]{_DAY}{_END}",
        rf"{_MONTH}/{_DAY}{_DATE_WORD}", rf"(?:(?<=~)|(?<=から)){_MONTH}/{_DAY}{_END}",
    ),
    True: (
        _YEAR_FIRST, _DAY_FIRST, _MONTH_FIRST, *_NO_DAY,
        rf"(?:{_HAS_A_ZERO}|(?<=до |по )(?=\d\d\.\d\d(?! ?[%₽р]))){_DAY}[-/.]{_MONTH}{_END}",
    ),
}  # fmt: skip
_SHAPES = {day_first: [*map(re.compile, shapes)] for day_first, shapes in _PATTERNS.items()}


class Date(NamedTuple):
    """A part that it lacks is empty or 0."""

    year: str
    month: int
    day: int
    end: int


def date_at(token: Token, *, day_first: bool) -> Date | None:
    for shape in _SHAPES[day_first]:
        if found := shape.match(token.source, token.start):
            parts = found.groupdict()
            return Date(parts.get("y", ""), int(parts["m"]), int(parts.get("d", 0)), found.end())
    return None
