"""Dates, decades, and the names of months and weekdays."""

import re

from ..lexicon import words
from ..speller import begins
from ..tokens import DASHES, Role, Token, any_of, lead
from .context import ORDINAL_ENDINGS, range_end
from .numbers import cardinal, ordinal, pair, plural, year

MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH = {form.lower(): name for name in MONTHS for form in (name, name[:3])} | {
    "sept": "September"
}
_WEEKDAY = {form.lower(): name for name in _WEEKDAYS for form in (name, name[:3])}
_WEEKDAY |= {"tues": "Tuesday", "weds": "Wednesday", "thur": "Thursday", "thurs": "Thursday"}
_ALSO_WORDS = words("Jan Mar Jun Mon Wed Weds Sat Sun")
_MONTH_LEADS = words("in since until early mid late")
_WEEKDAY_LEADS = words("on every next last until closed open")
_LINKS = words(", / & and or to through thru - – —")
_COUNTED = words("of times people cup cups mile miles inch inches hour hours day days year years")

_END = r"(?![^\W_]|[-/.]\d)"
_NAME = r"[A-Za-z]{3,9}\.?"
# A first and second field may be either way round.
_FULL_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<year>[12]\d{{3}})([-/.])(?P<month>\d\d?|{_NAME})\2(?P<day>\d\d?)(?:T(?=\d\d:)|(?![^\W_]|[/.]\d|-\d(?!\d{{3}}-)))",
        r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2"
        r"(?P<year>[12]\d{3}|(?<=/)\d\d|(?<=\b0\d-\d\d-)\d\d)(?![^\W_]|[/.]\d|-\d(?!\d?/))",
        rf"(?P<day>\d\d?)([-/]?)(?P<month>{_NAME})\2(?P<year>\d\d|[12]\d{{3}}){_END}",
    )
]
_NAME_FIRST = re.compile(rf"(?P<month>{_NAME})[-/](?P<day>\d\d?)[-/](?P<year>[12]\d{{3}}){_END}")
_DAY_AND_MONTH = re.compile(r"(?P<first>\d\d?)/(?P<second>\d\d?)(?![^\W_]|[/.]\d)")
_YEAR = r"(?P<year>19\d\d|20(?!00)\d\d)"
_MONTH_AND_YEAR = (
    re.compile(rf"(?P<month>0?[1-9]|1[0-2])[/-]{_YEAR}{_END}(?<!\b\d-\d{{4}})"),
    re.compile(rf"{_YEAR}[/-](?P<month>0[1-9]|1[0-2]){_END}"),
)
_QUARTER = re.compile(r"([1-4])Q(\d\d|20\d\d)\b")
_DATE_LEAD = lead(
    r"(?:on|due|until|till|since|dated|(?:mon|tues|wednes|thurs|fri|satur|sun)day,?)(?: \()?"
)
_EXPIRY = lead(r"(?:exp\.?|expir\w+(?: date)?|valid thr\w+)(?: is|:)?")
_THEN_TIME = re.compile(r"\)?,? at (?:noon|\d\d?(?::\d\d| ?[AaPp]\.?[Mm]))")

_DECADE = re.compile(r"((?:1\d|20)?\d0|(?<=[Tt]he )[1-9]\d0)(?:['’]|(?<=19\d0) )?s")
_ERA_LEADS = words("the his her their my your our early mid late low high upper")
_OF_AN_ERA = words(
    "music rock pop song songs style fashion kid kids film films movie movies hit hits vibe vibes "
    "era"
)
_TIMING = re.compile(
    r"(?:wait|time|t[ao]o?ke?|rest|hold|last|delay|interval|duration|latency|retry|sleep)(?:s|ed|ing|out)?"
)
_WITHIN = words("in for after every within under about")
_TIMED = words("time timer timeout delay rest left ago later long each per clip video")


def date(of_year: str, month: int, day: int, *, day_first: bool = False) -> str:
    """In words. A part that is empty or 0 is left out."""
    name, nth = MONTHS[month - 1] if month else "", ordinal(day) if day else ""
    said = f"the {nth} of {name}" if day_first else f"{name} {nth}".strip()
    return f"{said}{',' * bool(day)} {year(of_year)}".lstrip() if of_year else said


@begins(r"0+\|[-/A-Za-z]|0+\.0+\.0+\|")
def in_figures(token: Token, *, day_first: bool) -> bool:
    """2031-03-14, 03/04/2031, 9-Feb-32 and, after a word such as "due", 12/25."""
    if not token.stands_apart:
        return False
    for pattern in _FULL_DATES:
        if shape := token.match(pattern):
            named = pattern is _FULL_DATES[-1]
            if _say_date(token, shape.groups, shape.last, day_first or named):
                return True
    if shape := token.match(_DAY_AND_MONTH):
        first, second = shape.groups.groups()
        if token.follows(_EXPIRY) and len(second) == 2:  # a day, or on a card a year
            return token.say(f"{pair(first)} {pair(second)}", last=shape.last)
        ranged = token.prev.text in DASHES and token.prev.prev.role is Role.DATE
        padded = len(first + second) == 4 and "0" in (first[0], second[0])
        cued = ranged or padded or token.follows(_DATE_LEAD) or shape.last.precedes(_THEN_TIME)
        if (
            cued
            and shape.last.next.text not in _COUNTED
            and shape.groups[0] not in ("24/7", "9/11")
        ):
            return _say_date(token, shape.groups, shape.last, day_first)
    for pattern in _MONTH_AND_YEAR:
        if (shape := token.match(pattern)) and shape.last.next.text not in _COUNTED:
            month, written = int(shape.groups["month"]), shape.groups["year"]
            if token.text != written or month <= int(written[2:]):  # 2008-09 is two years
                return token.say(date(written, month, 0), Role.DATE, shape.last)
    if shape := token.match(_QUARTER):
        said = f"{_the(token)}{ordinal(int(shape.groups[1]))} quarter of {year(shape.groups[2])}"
        return token.say(said, last=shape.last)
    return False


def _say_date(token: Token, groups: re.Match[str], last: Token, day_first: bool) -> bool:
    fields = groups.groupdict("")
    if "first" in fields:  # where either order makes a date, the voice's country decides
        month, day = int(fields["first"]), int(fields["second"])
        if month > 12 or (day <= 12 and (day_first or "." in groups[0])):
            month, day = day, month
    else:
        name = _MONTH.get(fields["month"].lower().rstrip("."))
        month = (
            MONTHS.index(name) + 1
            if name
            else int(fields["month"])
            if fields["month"].isdecimal()
            else 0
        )
        day = int(fields["day"])
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return False
    said = date(fields.get("year", ""), month, day, day_first=day_first)
    said = said if _the(token) else said.removeprefix("the ")
    return token.say(said + " at" * (last.text == "T"), Role.DATE, last)


def _the(token: Token) -> str:
    return "" if token.prev.lower == "the" else "the "


def _days(token: Token) -> list[tuple[Token, Token]]:
    """The first and last tokens of the day of a month, or of the two in "5-7"."""
    days: list[tuple[Token, Token]] = []
    while len(days) < 2 and token.is_whole and len(token.text) < 3 and 1 <= int(token.text) <= 31:
        last = token.right if token.right.lower in ORDINAL_ENDINGS else token
        after = last.right
        if after.text in ("%", "°") or (after.text == "/" and after.right.is_figure):
            break
        if (after.is_word and after.lower not in _MONTH) or last.next.lower in ("am", "pm"):
            break
        days.append((token, last))
        if (token := range_end(last)) is last:
            break
    return days


def _say_days(days: list[tuple[Token, Token]], articles: tuple[str, str]) -> None:
    for (figure, last), article in zip(days, articles, strict=False):
        figure.say(article + ordinal(int(figure.text)), Role.DATE, last)


def _is_verb(month: Token, last: Token) -> bool:
    """In "5 may go" and "march 10 miles"."""
    after = last.next.next if last.next.text == "," else last.next
    return month.text in ("may", "march", "mar") and not (after.is_whole and len(after.text) == 4)


@begins(rf"(?i)00?\| ?(?:[-–—]|st|nd|rd|th|of|{any_of(_MONTH)})")
def day_first(figure: Token) -> bool:
    """3 March, the 3rd of May and 5-7 June."""
    if not (figure.stands_apart and (days := _days(figure))):
        return False
    link = days[-1][1].next
    month = link.next if link.text == "of" or (link.text == "-" and not link.gap) else link
    if month.lower not in _MONTH or (link.text != "of" and _is_verb(month, month.dot)):
        return False
    _say_days(days, (_the(figure), "the "))
    if link.text == "-":
        link.say("")
    return _say_name(month, "of " * (link.text != "of") + _MONTH[month.lower])


@begins(rf"(?i){any_of(_MONTH)}\|")
def month(word: Token, *, day_first: bool) -> bool:
    """Its name, and the days that follow it."""
    if not (name := _MONTH.get(word.lower)):
        return False
    if (shape := word.match(_NAME_FIRST)) and _say_date(word, shape.groups, shape.last, day_first):
        return True
    end = word.dot if word.lower != name.lower() else word
    after = end.right.right if end.right.text == "-" else end.next
    if days := _days(after):
        figure, last = days[-1]
        if last is not figure or not (last.next.text in _COUNTED or _is_verb(word, last)):
            _say_days(days, ("", ""))
            return word.say(name, Role.DATE, after.prev)
    year_follows = after.lower in ("'", "’") or (after.is_whole and len(after.text) in (2, 4))
    if year_follows and word.text not in ("may", "mar", "march"):
        return _say_name(word, name)
    return _is_name(word, _MONTH, _MONTH_LEADS) and _say_name(word, name)


@begins(rf"(?i){any_of(_WEEKDAY)}\|")
def weekday(word: Token) -> bool:
    if not (name := _WEEKDAY.get(word.lower)) or word.text.islower():
        return False
    after = word.dot.next.next if word.dot.next.text in (",", ":") else word.dot.next
    dated = (after.is_figure and (len(after.text) < 3 or not after.is_whole)) or (
        after.lower in _MONTH and after.dot.next.is_figure
    )
    return (dated or _is_name(word, _WEEKDAY, _WEEKDAY_LEADS)) and _say_name(word, name)


def _is_name(word: Token, names: dict[str, str], leads: frozenset[str]) -> bool:
    """Sat, Sun and Jan need a word such as "on" before them, or their own kind beside them."""
    if word.text.islower() or word.left.text == ".":
        return False
    if word.text.istitle() and word.text not in _ALSO_WORDS:
        return True
    before, after = word.prev, word.dot.next
    while before.lower in _LINKS or before.text == ".":
        before = before.prev
    while after.lower in _LINKS:
        after = after.next
    beside = [
        token for token in (before, after) if token.lower in names and not token.text.islower()
    ]
    led = word.prev.lower in leads or (word.left.text == "-" and before.lower in leads)
    return led or bool(beside)


def _say_name(word: Token, name: str) -> bool:
    """A dash between it and the next name is a range."""
    short = word.lower != name.lower().removeprefix("of ")
    dash = word.dot.next if short else word.next
    if dash.text in DASHES and dash.next.lower in (_WEEKDAY if name in _WEEKDAYS else _MONTH):
        dash.say("to")
    return (word.expand if short else word.say)(name, Role.DATE)


def month_range(dash: Token) -> bool:
    """The dash of "May 3 - June 5"."""
    dated = dash.prev.role in (Role.DATE, Role.NUMBER) and dash.prev.earlier(3) & _MONTH.keys()
    return bool(dated) and dash.next.lower in _MONTH and dash.say("to")


@begins(r"0+\| ?['’s]")
def decade(figure: Token) -> bool:
    """With no word to tell them apart, 30s is taken for seconds and 70s for a decade."""
    if figure.left.is_alnum or not (shape := figure.match(_DECADE)):
        return False
    written, last = shape.groups[1], shape.last
    if len(written) == 4:
        return figure.say(plural(year(written)).removeprefix("one "), Role.DATE, last)
    first = figure.left if figure.left.text in ("'", "’", "‘") else figure
    before = first.prev.prev if first.prev.lower in _LINKS else first.prev
    listed = before.role is Role.DATE and before.text == "s"
    sure = (
        first is not figure or listed or before.lower in _ERA_LEADS or last.next.text in _OF_AN_ERA
    )
    timed = before.lower in _WITHIN or last.next.text in _TIMED
    timed = timed or any(map(_TIMING.fullmatch, figure.earlier(12)))
    likely = int(written) > 30 or (last.next.lower in _LINKS and last.next.next.match(_DECADE))
    if not (sure or (likely and not timed)):
        return False
    if last.next.text in DASHES and last.next.next.text in ("'", "’"):
        last.next.say("to")
    return first.say(
        plural(cardinal(int(written))) if int(written) else "two thousands", Role.DATE, last
    )
