"""Times of day, and durations that are written like them."""

import re

from ..lexicon import words
from ..speller import begins
from ..tokens import DASHES, Role, Token, lead
from .context import counts
from .numbers import cardinal, digits, pair

_ZONES = (
    r"(?i:UTC|GMT|[ECMP][SD]?T|[BHIJK]ST|[CEW]ES?T|(?:A[CEKW]|NZ)[SD]T|HKT|SGT|MSK|[ecmp]\.[sd]\.t)"
)
_ZONE = re.compile(_ZONES)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:(?P<mark>[:.]?)(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:\.(?P<part>\d+))?)?)?"
)
_LAP = re.compile(r"(\d\d?):([0-5]\d)\.(\d{1,3})")
_HALF_DAY = re.compile(rf"(?P<half>[AaPp])(?:\. ?)?[Mm](?P<zone>{_ZONES})?")
_SHORT_HALF_DAY = re.compile(r"(?P<half>[ap])(?P<zone>)(?= ?[-–] ?\d\d?(?::\d\d)?[ap]m?\b)")
_OFFSET = re.compile(r"([-+−])(\d\d?)(?::?([0-5]\d))?")
_LEADS = words("at by until from to since before after")
_TIMETABLE = lead(
    r"(?:arriv(?:es|ing|al)|depart(?:s|ing|ure)?|(?:arr|dep)\.?|board(?:s|ing))(?: at| by| is|:)?"
    r"|(?:leav(?:es?|ing)|lands|landing|meet|meeting|appointment|train|bus|flight)(?: is)? at"
)


def _count(value: int, unit: str, part: str | None = None) -> str:
    if part:
        return f"{cardinal(value)} point {digits(part)} {unit}s"
    return f"{cardinal(value)} {unit}{'s' * (value != 1)}" if value else ""


@begins(r"00?:00|00?\.00\||0[0.]*\| ?[AaPph]|0000\|")
def clock(figure: Token) -> bool:
    """9:05, 5pm, 9.30 a.m., 1:02:03, 0900 hours and "arriving 10.32"."""
    if not (fields := _CLOCK.fullmatch(figure.text)) or (
        figure.left.is_word and figure.left.role is not Role.DATE
    ):
        return False
    hour, minute, after = int(fields["hour"]), fields["minute"] or "00", figure.next
    half = _half_day(figure)
    if half and hour > 12 and not fields["minute"]:
        return False
    timetabled = fields["mark"] == "." and figure.follows(_TIMETABLE) and not counts(figure)
    if not (half or timetabled) and fields["mark"] != ":":
        return len(figure.text) == 4 and figure.is_whole and hour < 24 and _military(figure)
    seconds = _count(int(fields["second"] or 0), "second", fields["part"])
    before = figure.prev.prev if figure.prev.text == "," else figure.prev
    dated = before.role is Role.DATE or (before.is_whole and len(before.text) == 4)
    on_the_clock = half or dated or before.lower in _LEADS or after.match(_ZONE)
    if fields["second"] and (hour > 24 or not on_the_clock):
        parts = _count(hour, "hour"), _count(int(minute), "minute"), seconds
        return figure.say(" ".join(filter(None, parts)) or "zero seconds", Role.TIME)
    if hour > 24:
        return False
    said = cardinal(hour)
    if minute != "00":
        said += " " + pair(minute)
    elif not half:
        said = "midnight" if hour % 24 == 0 else said + (" o'clock" if hour <= 12 else " hundred")
    figure.say(f"{said} and {seconds}" if seconds else said, Role.TIME)
    if half:
        return after.expand(half[0], Role.TIME, half[1])
    if figure.right.text in ("h", "hrs", "Z"):
        after.say("UTC" * (after.text == "Z"), Role.TIME)
    return True


@begins(r"00?:00\.")
def lap(figure: Token) -> bool:
    """Minutes and seconds, as in 2:16.68."""
    if not (fields := _LAP.fullmatch(figure.text)):
        return False
    said = f"{_count(int(fields[1]), 'minute')} {_count(int(fields[2]), 'second', fields[3])}"
    return figure.say(said.lstrip(), Role.TIME)


def _half_day(figure: Token) -> tuple[str, Token] | None:
    """AM or PM, and its last token. One letter is enough in 7:30p and 9a-5p."""
    after = figure.next
    if shape := after.match(_HALF_DAY) or figure.right.match(_SHORT_HALF_DAY):
        return f"{shape.groups['half']}M {shape.groups['zone'] or ''}".upper().strip(), shape.last
    sure = ":" in figure.text or (figure.prev.text in DASHES and figure.prev.prev.role is Role.TIME)
    return (f"{after.text.upper()}M", after) if sure and figure.right.text in ("a", "p") else None


def _military(figure: Token) -> bool:
    """Any two of "at", a leading zero and "hours" show 0745 to be a time."""
    written, hours = figure.text, figure.next.text in ("hours", "hrs")
    if hours + (written[0] == "0") + (figure.prev.lower == "at") < 2:
        return False
    if hours:
        figure.next.say("hours", Role.TIME)
    return figure.say(
        f"{pair(written[:2])} {pair(written[2:]) if int(written[2:]) else 'hundred'}", Role.TIME
    )


@begins(rf"(?:{_ZONES}|[ECMPecmp])\|")
def zone(word: Token) -> bool:
    """After a time, or with an offset, as in UTC+5:30."""
    if word.text in ("UTC", "GMT") and (offset := word.right.match(_OFFSET)):
        sign, hours, minutes = offset.groups.groups()
        said = f"{word.text} {'plus' if sign == '+' else 'minus'} {cardinal(int(hours))}"
        return word.say(f"{said} {pair(minutes)}" if int(minutes or 0) else said, last=offset.last)
    if word.prev.role is not Role.TIME or not (shape := word.match(_ZONE)):
        return False
    return word.say(shape.groups[0].replace(".", "").upper(), Role.TIME, shape.last)
