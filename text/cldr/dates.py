"""Dates and times of day."""

import re

from ..speller import begins
from ..tokens import Role, Token, lead
from .words import END, LocaleWords

_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>[12]\d{3})"
_DATES = (
    re.compile(rf"{_YEAR}-{_MONTH}-{_DAY}{END}"),
    re.compile(rf"{_DAY}([./-]){_MONTH}\2{_YEAR}{END}"),
    re.compile(rf"(?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d\d){END}"),
)
_SHORT_DATE = re.compile(rf"{_DAY}\.{_MONTH}\.(?P<year>(?:\d\d)?){END}")
_DATE_PART = re.compile(r"'([^']*)'|\w+")


class Dates:
    """The classes of one locale."""

    def __init__(self, words: LocaleWords) -> None:
        self._words, self._grammar = words, words.grammar
        self._clock_lead = lead(words.grammar.clock_lead)
        joins = f"[-–]|{words.grammar.to}|{words.signs['&']}"
        self._until_a_time = re.compile(
            rf" ?(?:{joins}) ?\d\d?[.:]\d\d ?(?:{words.grammar.clock_word})\b"
        )
        self._clock = re.compile(
            r"(?P<hour>[01]?\d|2[0-4])(?P<mark>[:.]| ?[hu] ?)(?P<minute>[0-5]\d)"
            rf"(?:min| ?(?P<word>{words.grammar.clock_word})\b)?{END}"
        )

    def in_words(self, year: str, month: int, day: int, form: str = "") -> str:
        """CLDR's own long form, such as "d. MMMM y", from its first given part to its last."""
        if self._grammar.ordinal_leads:
            form = form or "ordinal-r"
        else:
            form = self._grammar.first_day if day == 1 else "numbering"
        fields = {
            "d": day and self._words.spell(day, form),
            "MMMM": self._words.months.get(month),
            "y": year and (self._words.year(year) or self._words.number(year)),
        }
        pattern = self._words.date_pattern
        given = [part for part in _DATE_PART.finditer(pattern) if fields.get(part[0])]
        shown = pattern[given[0].start() : given[-1].end()].replace(".", "")
        return _DATE_PART.sub(lambda part: part[1] or fields[part[0]] or "", shown)

    @begins(r"0+\|[-/]|0+\.0+(?:\.0+)?\|")
    def date(self, figure: Token) -> bool:
        """The German "am 3.10." is one, where "Version 3.10." merely ends a sentence."""
        shape = next(filter(None, map(figure.match, _DATES)), None)
        if not shape and not (
            (shape := figure.match(_SHORT_DATE)) and self._words.ordinal_form(figure)
        ):
            return False
        day, month, last = int(shape.groups["day"]), int(shape.groups["month"]), shape.last
        if not (1 <= day <= 31 and 1 <= month <= 12):
            return False
        said = self.in_words(shape.groups["year"], month, day, self._words.ordinal_form(figure))
        return (
            figure.expand(said, Role.DATE, last.prev)
            if last.text == "."
            else figure.say(said, Role.DATE, last)
        )

    @begins(r"00?[:.]00\||00?\| ?[hu]")
    def time(self, figure: Token) -> bool:
        if not (shape := figure.match(self._clock)):
            return False
        groups, grammar, words = shape.groups, self._grammar, self._words
        is_named = grammar.dotted_times and (
            groups["word"] or shape.last.precedes(self._until_a_time)
        )
        if groups["mark"] == "." and not (is_named or figure.follows(self._clock_lead)):
            return False
        hour, minute = int(groups["hour"]), int(groups["minute"])
        said = (grammar.minutes if minute else grammar.hour).format(
            hour=words.spell(hour, grammar.hour_form),
            hours=words.units["h"][not words.is_singular(str(hour), "")],
            minute=words.spell(minute),
        )
        return figure.say(said, Role.TIME, shape.last)
