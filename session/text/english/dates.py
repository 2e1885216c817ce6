"""Dates, decades and times of day."""

import re
from functools import partial

from ..slots import Match, Rule, Rules, followed, full_stop, preceded
from .numbers import cardinal, ordinal, pair, plural, year

_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
_BY_PREFIX = {name[:3]: name for name in _MONTHS}
MONTH = rf"(?:(?:{'|'.join(_MONTHS)})\b|(?:Sept|{'|'.join(_BY_PREFIX)})\b(?:(?<!May)\.)?)"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_DAY_END = r"(?:st|nd|rd|th)?(?![\w%°]|[:.,/]\d)"
_DASH = r"(?P<before>\s?)[-–—](?P<after>\s?)"
_THE = re.compile(r"\b[Tt]he\s\Z")
_DATE_CUE = re.compile(r"(?i)\b(?:on|due|until|till|since|dated|[a-z]{3,6}day,?)\s\Z")
_COUNTED = re.compile(r"\s(?:of|times|people|cups?|miles?|inch|inches|hours?|days?|years?)\b")
_MERIDIEM = r"(?:(?P<gap>\s?)(?P<half>[AaPp])(?:\.\s?[Mm]\b\.?|[Mm]\b))"
_DURATION_CUE = re.compile(r"\b(?:in|of|took|lasted|lasts|ran|for)\s\Z")
_LONG = re.compile(r"\s(?:long|left|remaining)\b")
_OF_AN_ERA = re.compile(
    r"\s(?:music|rock|pop|style|fashion|kids?|films?|movies?|hits?|vibes?|era)\b"
)
_AGE_CUE = re.compile(
    r"(?i)\b(?:the|his|her|their|my|your|our|early|mid|late|low|high|upper|\d0s(?:,|\sand|\sor|\sto))"
    r"[\s-]\Z"
)


def _date(match: Match, month: int, day: int, *, day_first: bool) -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    name = _MONTHS[month - 1]
    said = f"{_the(match)}{ordinal(day)} of {name}" if day_first else f"{name} {ordinal(day)}"
    if written := match.groupdict().get("year"):
        said += ", " + (year(int(written)) if len(written) == 4 else pair(written))
    return said


def _the(match: Match) -> str:
    return "" if preceded(match, _THE) else "the "


def _iso_date(match: Match, *, day_first: bool) -> str | None:
    said = _date(match, int(match["month"]), int(match["day"]), day_first=day_first)
    return said and said + (" at " if match["time"] else "")


def _numeric_date(match: Match, *, day_first: bool) -> str | None:
    """Where either order makes a date, the voice's country decides."""
    month, day = int(match["first"]), int(match["second"])
    if month > 12 or (day <= 12 and (day_first or "." in match[0])):
        month, day = day, month
    return _date(match, month, day, day_first=day_first)


def _short_date(match: Match, *, day_first: bool) -> str | None:
    if not preceded(match, _DATE_CUE) or followed(match, _COUNTED) or match[0] in ("24/7", "9/11"):
        return None
    return _numeric_date(match, day_first=day_first)


def _days(match: Match, article: str = "") -> str:
    said = ordinal(int(match["day"]))
    if match["last"]:
        said += f"{match['before'] or ' '}to{match['after'] or ' '}{article}"
        said += ordinal(int(match["last"]))
    return said


def _month_then_day(match: Match) -> str | None:
    if followed(match, _COUNTED) and match[0][-1].isdigit():
        return None
    return f"{_BY_PREFIX[match['month'][:3]]}{match['gap']}{_days(match)}"


def _day_then_month(match: Match) -> str:
    month = _BY_PREFIX[match["month"][:3]]
    gap = match["gap"].replace("-", " ")
    link = gap if "of" in gap else f"{gap}of "
    return f"{_the(match)}{_days(match, 'the ')}{link}{month}{full_stop(match)}"


def _decade(match: Match) -> str | None:
    value = int(match["decade"])
    if value >= 1000:
        return plural(year(value)).removeprefix("one ")
    if match["mark"] or preceded(match, _AGE_CUE) or followed(match, _OF_AN_ERA):
        return plural(cardinal(value)) if value else "two thousands"
    return None


def _time(match: Match) -> str | None:
    hour, minute, second = int(match["hour"]), match["minute"] or "00", match["second"]
    if hour > 24 or (match["half"] and hour > 12 and not match["minute"]):
        return None
    lasts = hour == 0 or preceded(match, _DURATION_CUE) or followed(match, _LONG)
    if second and lasts and not match["half"]:
        counts = {"hour": hour, "minute": int(minute), "second": int(second)}
        return " ".join(_count(n, unit) for unit, n in counts.items() if n) or "zero seconds"
    said = cardinal(hour)
    if minute != "00":
        said += " " + pair(minute)
    elif not match["half"]:
        said = "midnight" if hour % 24 == 0 else said + (" o'clock" if hour <= 12 else " hundred")
    if second and second != "00":
        said += " and " + _count(int(second), "second")
    if match["half"]:
        said += f"{match['gap'] or ' '}{match['half'].upper()}M{full_stop(match)}"
    return said


def _count(value: int, unit: str) -> str:
    return f"{cardinal(value)} {unit}{'s' * (value != 1)}"


def _to(match: Match) -> str:
    return f"{match[1]}{match['before'] or ' '}to{match['after'] or ' '}"


def date_rules(*, day_first: bool) -> Rules:
    """Dates in figures or with a month's name."""
    days = rf"(?P<day>{_DAY})(?:(?:st|nd|rd|th)?{_DASH}(?P<last>{_DAY}))?{_DAY_END}"
    start, end = r"(?<![\w./-])", r"(?!\w|[-/.]\d)"
    return Rules(
        rf"\d[-/.]\d|0['’]?s|{MONTH}",
        Rule(
            rf"{start}(?P<year>[12]\d{{3}})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)"
            rf"(?:(?P<time>T)(?=\d\d:)|{end})",
            partial(_iso_date, day_first=day_first),
        ),
        Rule(
            rf"{start}(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2"
            rf"(?P<year>[12]\d{{3}}|(?<=/)\d\d){end}",
            partial(_numeric_date, day_first=day_first),
        ),
        Rule(
            rf"{start}(?P<first>\d\d?)/(?P<second>\d\d?){end}",
            partial(_short_date, day_first=day_first),
        ),
        Rule(rf"\b(?P<month>{MONTH})(?P<gap>\s){days}", _month_then_day),
        Rule(rf"(?<![\w.,:$]){days}(?P<gap>\s(?:of\s)?|-)(?P<month>{MONTH})", _day_then_month),
        Rule(rf"\b({MONTH})(?=\s\d{{4}}\b)", lambda match: _BY_PREFIX[match[1][:3]]),
        Rule(rf"(\d0['’]?s){_DASH}(?=['’]?\d+0['’]?s)", _to),
        Rule(r"(?<![\w.,])(?P<mark>['’‘])?(?P<decade>(?:1\d|20)?\d0)['’]?s\b", _decade),
    )


_SECONDS = r"(?::(?P<second>[0-5]\d))?"
_CLOCK = r"\d\d?(?::\d\d|\s?[AaPp]\.?[Mm]\b\.?)"
read_times = Rules(
    r"\d:\d|\d\s?[AaPp]\.?\s?[Mm]\b",
    Rule(r"(?<=:\d\d)(?:\.\d+)?Z\b", " UTC"),
    Rule(rf"(?<!\d)({_CLOCK}(?:\s?[AaPp]\.?[Mm]\.?)?){_DASH}(?=\d)", _to),
    Rule(rf"(?<![\w.-])(\d\d?){_DASH}(?={_CLOCK})", _to),
    Rule(
        rf"(?<![\w:.$])(?P<hour>\d\d?)(?:[:.]?(?P<minute>[0-5]\d){_SECONDS})?{_MERIDIEM}",
        _time,
    ),
    Rule(
        rf"(?<![\w.$])(?<!\d:)(?P<hour>\d\d?):(?P<minute>[0-5]\d){_SECONDS}{_MERIDIEM}?"
        r"(?!\w|[:.,]\d)",
        _time,
    ),
)
