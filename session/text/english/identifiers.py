"""Digits that name a thing and count nothing: phone numbers, codes and versions."""

import re

from ..slots import Match, Rule, Rules, preceded
from .numbers import digits, number

_CALL = re.compile(r"(?i)\b(?:call|dial|phone|tel|fax|text|ring|number|mobile)\b\D{0,16}\Z")
_CODE = (
    r"(?i:\b(?:code|pin|otp|passcode|zip|postcode|id|extension|(?:card|account|number)\s(?:that\s)?ends\s(?:in|with)|"
    r"ending(?:\s(?:in|with))?|(?:account|order|card|phone|tracking|confirmation|reference|ticket|serial|booking)"
    r"(?:\snumber|(?=\s#)))(?:\sis|:)?\s#?)"
)
_STATES = (
    "AL|AK|AZ|AR|CA|CO|CT|DC|DE|FL|GA|HI|IA|ID|IL|IN|KS|KY|LA|MA|MD|ME|MI|MN|MO|MS|MT|NC|ND|NE|NH|"
    "NJ|NM|NV|NY|OH|OK|OR|PA|RI|SC|SD|TN|TX|UT|VA|VT|WA|WI|WV|WY"
)


def _groups(written: str) -> str:
    """Digit by digit, with a pause between groups."""
    said = ""
    for gap, group in re.findall(r"(\D*)(\d+)", written):
        if said:
            said += "," + next((char for char in gap if char.isspace()), " ")
        said += "eight hundred" if group == "800" else digits(group)
    return "plus " * written.startswith("+") + said


def _phone(match: Match) -> str | None:
    return _groups(match[0]) if sum(map(str.isdecimal, match[0])) >= 7 else None


def _local_phone(match: Match) -> str | None:
    """555-0142 is a phone number and 500-1000 a range."""
    is_range = match[1].endswith("0") and match[2].endswith("0") and match[2][0] != "0"
    return None if is_range and not preceded(match, _CALL) else _groups(match[0])


def _dotted(match: Match) -> str:
    parts = match["parts"].split(".")
    if len(parts) == 4 and not match["v"]:
        return " dot ".join(digits(part) if len(part) > 2 else number(part) for part in parts)
    return "version " * bool(match["v"]) + " point ".join(map(number, parts))


_START, _END = r"(?<![\w.,$£€+-])", r"(?!\w|[-.,]\d)"
read_identifiers = Rules(
    r"\d{3}|\d\.\d+\.\d|[vV]\d|ersion\s\d|\+\d",
    Rule(
        rf"{_START}\+\d{{1,15}}(?:[\s.-]?\(\d{{1,4}}\)\d{{0,4}}|[\s.-]\d{{1,10}}){{0,6}}{_END}",
        _phone,
    ),
    Rule(rf"{_START}(?:1[\s.-])?(?:\(\d{{3}}\)\s?|\d{{3}}[.-])\d{{3}}[\s.-]\d{{4}}{_END}", _phone),
    Rule(rf"{_START}\d{{3}}\s\d{{3}}\s\d{{4}}{_END}", _phone),
    Rule(rf"{_START}(?<!\d\s)(?<!:)\(?0\d{{1,4}}\)?(?:[\s-]\d{{2,8}}){{1,4}}{_END}", _phone),
    Rule(rf"{_START}\d{{4}}(?:\s\d{{4}}){{3}}{_END}", _phone),
    Rule(rf"{_START}\d+(?:-\d+){{2,7}}{_END}", _phone),
    Rule(rf"{_START}(\d{{3}})-(\d{{4}}){_END}", _local_phone),
    Rule(r"\b1-800(?=-[A-Z])", "one eight hundred"),
    Rule(
        rf"({_CODE}|\b(?:{_STATES})\s(?=\d{{5}}\b))(\d{{3,}}(?:-\d+)?){_END}(?!\s(?:lines|years))",
        lambda match: match[1].rstrip("#") + _groups(match[2]),
    ),
    Rule(
        rf"(?i)\b((?:call|dial|calling|called)\s)(911|999|112|988|[2-8]11){_END}",
        lambda match: match[1] + digits(match[2]),
    ),
    Rule(r"(?<=ersion\s)[vV](?=\d)", ""),
    Rule(r"(?<![\w.])(?P<v>v|V(?=\d+\.\d))(?P<parts>\d+(?:\.\d+){0,5})(?!\w)", _dotted),
    Rule(r"(?<![\d.])(?P<v>)(?P<parts>\d+(?:\.\d+){2,7})", _dotted),
    Rule(r"(?:(?<=ersion\s)|(?<=Python\s))(?P<v>)(?P<parts>\d+\.\d+)", _dotted),
)
