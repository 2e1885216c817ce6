"""Dates and decades."""

import re
from functools import partial

from ..slots import DASH, Match, Rule, Rules, between, followed, full_stop, preceded
from .calendar import MONTH, MONTHS, full_name
from .numbers import cardinal, ordinal, pair, plural, year

_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_TH = r"(?i:st|nd|rd|th)"
_DAY_END = rf"{_TH}?(?![\w%°]|[:.,/]\d)"
_YEAR = r"(?P<year>19\d\d|20(?!00)\d\d)"
_THE = re.compile(r"\b[Tt]he\s\Z")
_DATE_CUE = re.compile(r"(?i)\b(?:on|due|until|till|since|dated|[a-z]{3,6}day,?)\s\(?\Z")
_THEN_TIME = re.compile(r"\)?,?\sat\s(?:noon|\d\d?(?::\d\d|\s?[AaPp]\.?[Mm]))")
_EXPIRY = re.compile(r"(?i)\b(?:exp\.?|expir\w+(?:\sdate)?|valid\sthr\w+)(?:\sis|:)?\s\Z")
_COUNTED = re.compile(r"\s(?:of|times|people|cups?|miles?|inch|inches|hours?|days?|years?)\b")
_THEN_YEAR = re.compile(r",?\s\d{4}\b")
_OF_AN_ERA = re.compile(
    r"\s(?:music|rock|pop|songs?|style|fashion|kids?|films?|movies?|hits?|vibes?|era)\b"
)
_ERA_CUE = re.compile(
    r"(?i)(?:\b(?:the|his|her|their|my|your|our|early|mid|late|low|high|upper)"
    r"|\b(?:the\s|\d\d)\d0s(?:,|\sand|\sor|\sto))[\s-]\Z"
)
_DURATION_CUE = re.compile(
    r"(?i)(?:\b(?:wait|time|t[ao]o?ke?|rest|hold|last|delay|interval|duration|latency|retry|sleep)"
    r"(?:s|ed|ing|out)?\b.*|\b(?:in|for|after|every|within|under|about)\s)\Z"
)
_DURATION_AFTER = re.compile(r"\s(?:time\w*|delay|rest|left|ago|later|long|each|per|clip|video)\b")
_NEXT_DECADE = re.compile(r"(?:,|\sand|\sor|\sto)\s\d0['’]?s\b")


def _date(match: Match, month: int, day: int, *, day_first: bool) -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    name = MONTHS[month - 1]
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
    if preceded(match, _EXPIRY) and len(match["second"]) == 2:  # a day, or on a card a year
        return f"{pair(match['first'])} {pair(match['second'])}"
    cued = preceded(match, _DATE_CUE) or followed(match, _THEN_TIME)
    if not cued or followed(match, _COUNTED) or match[0] in ("24/7", "9/11"):
        return None
    return _numeric_date(match, day_first=day_first)


def _days(match: Match, article: str = "") -> str:
    said = ordinal(int(match["day"]))
    if match["last"]:
        said += between(match, "to") + article + ordinal(int(match["last"]))
    return said


def _packed_date(match: Match, *, day_first: bool) -> str | None:
    month = MONTHS.index(full_name(match["month"])) + 1
    return _date(match, month, int(match["day"]), day_first=day_first)


def _month_of_year(match: Match) -> str | None:
    if followed(match, _COUNTED):
        return None
    return f"{MONTHS[int(match['month']) - 1]} {year(int(match['year']))}"


def _year_then_month(match: Match) -> str | None:
    """2031-03 is a month, but 2008-09 is two years."""
    return None if int(match["month"]) > int(match["year"]) % 100 else _month_of_year(match)


def _is_verb(match: Match) -> bool:
    return match["month"] in ("may", "march", "mar") and not followed(match, _THEN_YEAR)


def _month_then_day(match: Match) -> str | None:
    if match[0][-1].isdigit() and (followed(match, _COUNTED) or _is_verb(match)):
        return None
    return f"{full_name(match['month'])}{match['gap'].strip('-') or ' '}{_days(match)}"


def _day_then_month(match: Match) -> str | None:
    gap = match["gap"].strip("-") or " "
    if "of" not in gap and _is_verb(match):
        return None
    link = gap if "of" in gap else f"{gap}of "
    return f"{_the(match)}{_days(match, 'the ')}{link}{full_name(match['month'])}{full_stop(match)}"


def _quarter(match: Match) -> str:
    said = year(int(match[2])) if len(match[2]) == 4 else pair(match[2])
    return f"{_the(match)}{ordinal(int(match[1]))} quarter of {said}"


def _decade(match: Match) -> str | None:
    """With no word to tell them apart, 30s is taken for seconds and 70s for a decade."""
    value = int(match["decade"])
    if value >= 1000:
        return plural(year(value)).removeprefix("one ")
    sure = match["mark"] or preceded(match, _ERA_CUE) or followed(match, _OF_AN_ERA)
    timed = preceded(match, _DURATION_CUE) or followed(match, _DURATION_AFTER)
    likely = value > 30 or followed(match, _NEXT_DECADE) or "0s" in match.string[: match.start()]
    if sure or (likely and not timed):
        return plural(cardinal(value)) if value else "two thousands"
    return None


def date_rules(*, day_first: bool) -> Rules:
    """Dates in figures or with a month's name."""
    days = rf"(?P<day>{_DAY})(?:{_TH}?{DASH}(?P<last>{_DAY}))?"
    start, end = r"(?<![\w./-])", r"(?!\w|[-/.]\d)"
    day, month, any_year = rf"(?P<day>{_DAY})", rf"(?P<month>{MONTH})", r"(?P<year>\d\d|[12]\d{3})"
    packed = partial(_packed_date, day_first=day_first)
    in_figures = Rules(
        r"\d[-/.Q]\d",
        Rule(
            rf"{start}(?P<year>[12]\d{{3}})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)"
            rf"(?:(?P<time>T)(?=\d\d:)|{end})",
            partial(_iso_date, day_first=day_first),
        ),
        Rule(
            rf"{start}(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2"
            rf"(?P<year>[12]\d{{3}}|(?<=/)\d\d|(?<=\b0\d-\d\d-)\d\d){end}",
            partial(_numeric_date, day_first=day_first),
        ),
        Rule(
            rf"{start}(?P<first>\d\d?)/(?P<second>\d\d?){end}",
            partial(_short_date, day_first=day_first),
        ),
        Rule(rf"{start}(?P<month>0?[1-9]|1[0-2])[/-]{_YEAR}{end}(?<!\b\d-\d{{4}})", _month_of_year),
        Rule(rf"{start}{_YEAR}[/-](?P<month>0[1-9]|1[0-2]){end}", _year_then_month),
        Rule(r"\b([1-4])Q(\d\d|20\d\d)\b", _quarter),
    )
    named = Rules(
        rf"(?<![A-Za-z]){MONTH}",
        Rule(rf"{start}{month}[-/]{day}[-/](?P<year>[12]\d{{3}}){end}", packed),
        Rule(rf"{start}(?P<year>[12]\d{{3}})[-/]{month}[-/]{day}{end}", packed),
        Rule(
            rf"{start}{day}([-/]?){month}\2{any_year}{end}", partial(_packed_date, day_first=True)
        ),
        Rule(rf"\b{month}(?P<gap>[\s-]|(?<=\.)){days}{_DAY_END}", _month_then_day),
        Rule(rf"(?<![\w.,:$]){days}{_TH}?(?P<gap>\s(?:of\s)?|-|){month}", _day_then_month),
        Rule(rf"\b(?!ma[ry]){month}(?=,?[\s-][12]\d{{3}}\b)", lambda match: full_name(match[1])),
    )
    decades = Rules(
        r"0['’\s]?s",
        Rule(
            rf"(\d0['’]?s){DASH}(?=['’]?\d+0['’]?s)", lambda match: match[1] + between(match, "to")
        ),
        Rule(
            r"(?<![\w.,])(?P<mark>['’‘])?(?P<decade>(?:1\d|20)?\d0)(?:['’]|(?<=19\d0)\s)?s\b",
            _decade,
        ),
    )
    return Rules(r"\d", in_figures, named, decades)
