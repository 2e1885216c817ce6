"""Times of day, and durations that are written like them."""

import re

from ..slots import DASH, Match, Rule, Rules, between, followed, full_stop, preceded
from .numbers import cardinal, digits, pair

_MERIDIEM = r"(?:(?P<gap>\s?)(?P<half>[AaPp])(?:\.\s?[Mm]\b\.?|[Mm]\b))"
_SECONDS = r"(?::(?P<second>[0-5]\d)(?:\.(?P<part>\d+))?)?"
_CLOCK = r"\d\d?(?::\d\d|\s?[AaPp]\.?[Mm]\b\.?)"
_ZONE = r"(?i:UTC|GMT|[ECMP][SD]?T|[BHIJK]ST|[CEW]ES?T|(?:A[CEKW]|NZ)[SD]T|HKT|SGT|MSK)\b"
_CLOCK_CUE = re.compile(r"(?i)(?:\b(?:at|by|until|from|to|since|before|after)|\d{4},?)\s\Z")
_AT = re.compile(r"\b[Aa]t\s\Z")
_ZONED = re.compile(rf"\s{_ZONE}")


def _count(value: int, unit: str, part: str | None = None) -> str:
    if part:
        return f"{cardinal(value)} point {digits(part)} {unit}s"
    return f"{cardinal(value)} {unit}{'s' * (value != 1)}" if value else ""


def _time(match: Match) -> str | None:
    hour, minute = int(match["hour"]), match["minute"] or "00"
    seconds = _count(int(match["second"] or 0), "second", match["part"])
    on_the_clock = match["half"] or preceded(match, _CLOCK_CUE) or followed(match, _ZONED)
    if match["second"] and (hour > 24 or not on_the_clock):
        counts = _count(hour, "hour"), _count(int(minute), "minute"), seconds
        return " ".join(filter(None, counts)) or "zero seconds"
    if hour > 24 or (match["half"] and hour > 12 and not match["minute"]):
        return None
    said = cardinal(hour)
    if minute != "00":
        said += " " + pair(minute)
    elif not match["half"]:
        said = "midnight" if hour % 24 == 0 else said + (" o'clock" if hour <= 12 else " hundred")
    if seconds:
        said += f" and {seconds}"
    if match["half"]:
        said += f"{match['gap'] or ' '}{match['half'].upper()}M{full_stop(match)}"
    return said


def _military(match: Match) -> str | None:
    if not (match[1].startswith("0") or preceded(match, _AT)):
        return None
    minutes = pair(match[2]) if int(match[2]) else "hundred"
    return f"{pair(match[1])} {minutes}{match[3] or ' '}hours"


def _range(match: Match) -> str:
    return match[1] + between(match, "to")


def _offset(match: Match) -> str:
    minutes = f" {pair(match[3])}" if int(match[3] or 0) else ""
    return f" {'plus' if match[1] == '+' else 'minus'} {cardinal(int(match[2]))}{minutes}"


read_times = Rules(
    r"\d:\d|\d\s?[AaPp]\.?\s?[Mm]|UTC|GMT|\d{4}\s?h|\d[ap]\s?[-–]",
    Rule(r"(?<![\w.,])([01]\d|2[0-3])([0-5]\d)(\s?)h(?:ou)?rs\b", _military),
    Rule(r"\b(\d\d?(?::\d\d)?[ap])(\s?[-–]\s?\d\d?(?::\d\d)?[ap])\b", r"\1m\2m"),
    Rule(r"(:\d\d(?:\.\d+)?)Z\b", r"\1 UTC"),
    Rule(r"(?:(?<=UTC)|(?<=GMT))([-+−])(\d\d?)(?::?([0-5]\d))?(?!\d)", _offset),
    Rule(
        rf"(:\d\d|\d\s?(?i:[ap]\.?m\.?))(?:(\s)((?i:[ecmp]\.[sd]\.t))\b|(\s?)({_ZONE}))",
        lambda m: m[1] + (m[2] or m[4] or " ") + (m[3] or m[5]).replace(".", "").upper(),
    ),
    Rule(rf"({_CLOCK})(\s?)~(?=\2{_CLOCK})", r"\1\2-"),
    Rule(rf"(?<!\d)({_CLOCK}(?:\s?[AaPp]\.?[Mm]\.?)?){DASH}(?=\d)", _range),
    Rule(rf"(?<![\w.-])(\d\d?){DASH}(?={_CLOCK})", _range),
    Rule(
        rf"(?<![\w:.$])(?P<hour>\d\d?)(?:[:.]?(?P<minute>[0-5]\d){_SECONDS})?{_MERIDIEM}",
        _time,
    ),
    Rule(
        rf"(?<![\w.$])(?<!\d:)(?P<hour>\d\d?):(?P<minute>[0-5]\d){_SECONDS}{_MERIDIEM}?"
        r"(?:h(?:rs)?\b)?(?!\w|[:.,]\d)",
        _time,
    ),
)
