"""Digits that name a thing and count nothing: phone numbers, codes and versions."""

import re

from ..slots import Match, Rule, Rules, followed, near, preceded
from .measures import COUNTED, PLURAL_NOUN
from .numbers import digits, number, year

_CALL = re.compile(
    r"(?i)\b(?:call|dial|phone|tel|telephone|fax|text|ring|number|mobile|reach)\b\D{0,24}\Z"
)
_NUMBERED = (
    "account|order|card|phone|tracking|confirmation|reference|ticket|serial|booking|reservation"
    "|invoice|case|claim|policy|member|membership|customer|routing|license|passport|transaction"
)
_CODE = (
    r"(?:code|pin|otp|passcode|password|zip|postcode|id|extension|digits|last\s(?:four|4)|cv[cv]"
    rf"|reference|combination|(?:{_NUMBERED}|pin|id|your|our|my)\s(?:number|no\.))s?"
)
_IS = r"(?:is|are|was|were|will\sbe|has\sbeen|reads)"
# What shows a number to be a code: the name of one as the subject, or right before it.
_CODE_BEFORE = re.compile(
    rf"(?i)\b(?:{_CODE}(?:(?:\s(?:for|of|on|to|that|you|we|I)(?:\s[\w']+){{1,5}})?"
    rf"(?:\s{_IS}(?:\snow|\sstill|\s(?:(?:re)?set|changed|updated)\sto)?:?|[:,]|['’]s))?"
    rf"|(?:{_NUMBERED}|number)\s(?:that\s|which\s)?ends\s(?:in|with)|ending(?:\sin|\swith)?"
    r")\s{1,2}[\"“'‘]?\Z"
)
_CODE_AFTER = re.compile(rf"(?i)\s(?:is|as)\s(?:your|the)\s(?:[\w-]+\s){{0,4}}{_CODE}\b")
_KEYED = re.compile(r"(?i)\b(?:enter|type|dial|(?:key|punch|type)\sin):?\s[\"“'‘]?\Z")
_ENDS_IN = re.compile(r"\bends\s(?:in|with)\s\Z")
# These are enough only for a number that is too long for a year: the first right before it, and
# the second anywhere near it.
_LONG_CODE_BEFORE = re.compile(rf"(?i)\b(?:{_NUMBERED}|box)(?:\sis|:)?\s\Z")
_TOPIC = re.compile(
    r"(?i)\b(?:(?:pass|post|zip)?code|pin|otp|password|zip|verif\w+|(?:sign|log)[\s-]?in|text)\b"
)
_STATES = (
    "AL|AK|AZ|AR|CA|CO|CT|DC|DE|FL|GA|HI|IA|ID|IL|IN|KS|KY|LA|MA|MD|ME|MI|MN|MO|MS|MT|NC|ND|NE|NH|"
    "NJ|NM|NV|NY|OH|OK|OR|PA|RI|SC|SD|TN|TX|UT|VA|VT|WA|WI|WV|WY|"
    "Alabama|Alaska|Arizona|Arkansas|California|Carolina|Colorado|Connecticut|Dakota|Delaware|"
    "Florida|Georgia|Hampshire|Hawaii|Idaho|Illinois|Indiana|Iowa|Island|Jersey|Kansas|Kentucky|"
    "Louisiana|Maine|Maryland|Massachusetts|Mexico|Michigan|Minnesota|Mississippi|Missouri|Montana|"
    "Nebraska|Nevada|Ohio|Oklahoma|Oregon|Pennsylvania|Tennessee|Texas|Utah|Vermont|Virginia|"
    "Washington|Wisconsin|Wyoming|York"
)
_STATE = re.compile(rf"\b(?:{_STATES}),?\s\Z")


def _groups(written: str) -> str:
    """Digit by digit, with a pause between groups."""
    said = ""
    for gap, group in re.findall(r"(\D*+)(\d+)", written):
        if said:
            said += "," + next((char for char in gap if char.isspace()), " ")
        said += "eight hundred" if group == "800" else digits(group)
    return "plus " * written.startswith("+") + said


def _phone(match: Match) -> str | None:
    return _groups(match[0]) if sum(map(str.isdecimal, match[0])) >= 7 else None


def _local_phone(match: Match) -> str | None:
    """555-0142 is a phone number, 500-1000 a range and 120 1500 two numbers."""
    first, gap, last = match.groups()
    if gap == "." and not preceded(match, _CALL):
        return None
    likely = gap == "-" and not (first.endswith("0") and last.endswith("0"))
    if last.startswith("0") or ((likely or preceded(match, _CALL)) and not _counts(match)):
        return _groups(match[0])
    return None


def _counts(match: Match) -> bool:
    """A round number counts any plural. After another, as in "4821 expires", it may be a verb."""
    return followed(match, COUNTED) or (match[0].endswith("00") and followed(match, PLURAL_NOUN))


def _is_topical(match: Match) -> bool:
    return match[0].isdecimal() and near(match, _TOPIC) and not followed(match, PLURAL_NOUN)


def _code(match: Match) -> str | None:
    length = sum(map(str.isdecimal, match[0]))
    if length < 3:
        return None
    named = preceded(match, _CODE_BEFORE) or followed(match, _CODE_AFTER)
    named |= length > 3 and preceded(match, _KEYED)
    named |= length == 4 and preceded(match, _ENDS_IN) and not match[0].startswith(("19", "20"))
    long = length > 4 and (_is_topical(match) or preceded(match, _LONG_CODE_BEFORE))
    postal = length in (5, 9) and preceded(match, _STATE)
    return _groups(match[0]) if (named or long or postal) and not _counts(match) else None


def _lettered_code(match: Match) -> str | None:
    if not (preceded(match, _CODE_BEFORE) or followed(match, _CODE_AFTER)):
        return None
    return re.sub(r"\d+", lambda run: f"-{digits(run[0])}-", match[0]).strip("-")


def _serial(match: Match) -> str | None:
    """ORD-48213 and AB-12-C3. In COVID-19 and CRJ-900 the number is said as one."""
    if not re.search(r"\d{4}|\d[-/]|[-/].*[-/]\d", match[0]):
        return None
    said = re.sub(r"\d+", lambda run: f"-{_in_serial(run[0])}-", match[0].replace("/", " slash "))
    return re.sub(r"-*( )-*|(-)-+", r"\1\2", said).strip("-")


def _in_serial(run: str) -> str:
    if re.fullmatch(r"(?:19|20)\d\d", run):
        return year(int(run))
    return number(run) if len(run) < 3 else digits(run)


def _dotted(match: Match) -> str:
    parts = match["parts"].split(".")
    if len(parts) == 4 and not match["v"]:
        return " dot ".join(digits(part) if len(part) > 2 else number(part) for part in parts)
    return "version " * bool(match["v"]) + " point ".join(map(number, parts))


_START, _END = r"(?<![\w.,$£€+-])", r"(?![\w%]|[-–.,:/]\d)"
_GAP = r"[\s.–—-]"
_WIDE_GAP = rf"(?:\s[–-]\s|/|{_GAP})"
read_identifiers = Rules(
    r"\d{3}|\d[-–\s]\d|\+\d|[A-Z]-\d",
    Rule(
        rf"(\d{{3}}{_GAP}\d{{4}},?)(\s?)(?i:x|extn?\.?|extension)(\s?)(\d{{1,6}})\b",
        lambda match: f"{match[1]}{match[2] or ' '}extension{match[3] or ' '}{digits(match[4])}",
    ),
    Rule(
        rf"{_START}\+\d{{1,15}}(?:{_GAP}?\(\d{{1,4}}\)\d{{0,4}}|{_GAP}\d{{1,10}}){{0,6}}{_END}",
        _phone,
    ),
    Rule(
        rf"{_START}(?:1{_GAP})?(?:\(\d{{3}}\){_GAP}?|\d{{3}}{_WIDE_GAP})"
        rf"\d{{3}}(?!/){_WIDE_GAP}\d{{4}}{_END}",
        _phone,
    ),
    Rule(rf"{_START}(?<!\d\s)(?<!:)\(?0\d{{1,4}}\)?(?:[\s–-]\d{{2,8}}){{1,4}}{_END}", _phone),
    Rule(rf"{_START}\d{{4}}(?:\s\d{{4}}){{3}}{_END}", _phone),
    Rule(rf"{_START}\d++(?:[-–]\d++){{2,7}}{_END}", _phone),
    Rule(rf"{_START}(\d{{3}})({_GAP})(\d{{4}}){_END}", _local_phone),
    Rule(r"\b1-8([0-8])\1(?=-[A-Z])", lambda match: _groups(match[0]).replace(",", "")),
    Rule(rf"{_START}(?<!\d\s)\d++(?:[ \t–-]\d++){{0,7}}{_END}", _code),
    Rule(
        r"(?<![\w-])(?=\d*+[A-Za-z])(?=[A-Za-z\d]*\d{3})[A-Za-z\d]{5,24}(?![\w-])", _lettered_code
    ),
    Rule(
        rf"(?i)\b((?:call|dial|calling|called)\s)(911|999|112|988|[2-8]11){_END}",
        lambda match: match[1] + digits(match[2]),
    ),
    Rule(
        r"(?<![\w/-])[A-Z]{1,8}\d{0,8}-\d[A-Za-z\d]*+(?:[-/][A-Za-z\d]++){0,6}(?![.,:]\d)", _serial
    ),
)

read_masks = Rule(
    r"(?<![\w*•])(?:[*•xX]{2,12}+[\s-]?){1,3}(\d{4})\b",
    lambda match: "ending in " * (not preceded(match, _CODE_BEFORE)) + digits(match[1]),
)

read_versions = Rules(
    r"\d\.\d|[vV]\d",
    Rule(r"(?<=ersion\s)[vV](?=\d)", ""),
    Rule(r"(?<![\w.])(?P<v>v|V(?=\d+\.\d))(?P<parts>\d+(?:\.\d+){0,5})(?!\w)", _dotted),
    Rule(r"(?<![\d.])(?P<v>)(?P<parts>\d+(?:\.\d+){2,7})", _dotted),
    Rule(r"(?:(?<=ersion\s)|(?<=Python\s))(?P<v>)(?P<parts>\d+\.\d++)(?![-–]\d)", _dotted),
)
