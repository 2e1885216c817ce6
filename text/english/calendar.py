"""The names of months and weekdays, of which some short forms are also words: Sat, Sun, Jan."""

import re

from ..slots import DASH, Match, Rule, Rules, between, followed, full_stop, preceded
from . import numbers

MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_BY_PREFIX = {name[:3].lower(): name for name in MONTHS + _DAYS}
_SHORT_MONTH = "Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec"
_SHORT_DAY = "Mon|Tues?|Weds?|Thu(?:rs?)?|Fri|Sat|Sun"
_ALSO_WORDS = ("Jan", "Mar", "Jun", "Mon", "Wed", "Weds", "Sat", "Sun")


def _written(names: tuple[str, ...], short: str) -> str:
    return rf"(?:(?:{'|'.join(names)})(?![A-Za-z])|(?:{short})(?![A-Za-z])\.?)"


# In any case, for use beside a number.
MONTH = rf"(?=[JFMASONDjfmasond])(?i:{_written(MONTHS, _SHORT_MONTH)})"


def full_name(written: str) -> str:
    """Of a month or a weekday, however it is written."""
    return _BY_PREFIX[written[:3].lower()]


def date(year: str, month: int, day: int) -> str:
    """In words. A part that is empty or 0 is left out."""
    named = filter(None, [month and MONTHS[month - 1], day and numbers.ordinal(day)])
    said = " ".join(map(str, named))
    if not year:
        return said
    of_year = numbers.pair(year) if len(year) == 2 else numbers.year(int(year))
    return f"{said}{',' * bool(day)} {of_year}".lstrip()


def _rules(names: tuple[str, ...], short: str, cue: str, beside: str) -> Rules:
    """A doubtful short name is read after ``cue``, before ``beside``, or next to its own kind."""
    shorts = f"{short}|{short.upper()}"
    name = _written((*names, *map(str.upper, names)), shorts)
    link = r"(?:,?\s(?:and|or|to|through|thru|&)\s|[,/]\s?)"
    before = re.compile(rf"\b(?:(?i:{cue})[\s-]|{name}{link})\Z")
    after = re.compile(rf"{link}{name}|{beside}")

    def expand(match: Match) -> str | None:
        sure = match[1].istitle() and match[1] not in _ALSO_WORDS
        if sure or preceded(match, before) or followed(match, after):
            return full_name(match[1]) + full_stop(match)
        return None

    return Rules(
        rf"\b{name}",
        Rule(
            rf"\b({name}(?:\s\d{{1,4}})?){DASH}(?={name}|\d\d?\s{name})",
            lambda match: match[1] + between(match, "to"),
        ),
        Rule(rf"(?<![\w.'’])({shorts})\b(?!['’])\.?", expand),
    )


read_months = _rules(MONTHS, _SHORT_MONTH, "in|since|until|early|mid|late", r"\s['’]?\d\d")
read_weekdays = _rules(
    _DAYS, _SHORT_DAY, "on|every|next|last|until|closed|open", rf"[,:]?\s(?:\d|{MONTH}\s\d)"
)
