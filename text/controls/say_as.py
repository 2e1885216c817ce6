"""Reads the kinds of ``say-as``, after the W3C's note "SSML 1.0 say-as attribute values"."""

import re

from ..speller import Speller

SPELLING_KINDS = ("characters", "digits", "telephone")
_WHOLE = re.compile(r"(\d{1,3}(?:[,.\s]\d{3}){1,3}|\d{1,12})(?:st|nd|rd|th|\.)?")
_TIME = re.compile(r"(?i)(\d\d?)(?:[:.]?([0-5]\d)(?:[:.]?([0-5]\d))?)?\s?(?:([ap])(?:\.?m\.?)?)?")
_DATE_FORMAT = re.compile(r"(?:d+|m+|y+){1,3}")


def say_as(kind: str, form: str, written: str, speller: Speller) -> str | None:
    """The words for ``written``, or None if it is not of that kind or the language cannot tell."""
    if kind == "characters":
        return speller.spell(written)
    if kind == "digits":
        return speller.spell(re.sub(r"(?<=\d)[,-](?=\d)", " ", written))
    if kind == "telephone":
        return ", ".join(map(speller.spell, re.findall(r"\+?[\w*#]+", written)))
    if speller.cardinal(0) is None:
        return None
    whole = _WHOLE.fullmatch(written)
    if kind == "ordinal":
        return whole and speller.ordinal(int(re.sub(r"\D", "", whole[1])))
    # Only the language knows whether "1.250" is grouped, and it reads that well unasked.
    if kind == "cardinal" and whole and whole[1].isdecimal():
        return speller.cardinal(int(whole[1]))
    if kind == "date" and form and not re.search(r"[^\W\d]", written):
        date = _date(form, written)
        return date and speller.date(*date)
    if kind == "time" and (time := _TIME.fullmatch(written)):
        clock = ":".join(filter(None, [time[1], time[2] or "00", time[3]]))
        # Without "at", three fields would be read as a duration.
        return speller.say(clock + (f" {time[4]}m" if time[4] else ""), lead_in="at")
    return speller.say(written)


def _date(form: str, written: str) -> tuple[str, int, int] | None:
    """The year as written, the month and the day. Those that it lacks are empty or 0."""
    form = re.sub(r"\W", "", form)
    if not _DATE_FORMAT.fullmatch(form):
        return None
    order, numbers = list(dict.fromkeys(form)), re.findall(r"\d{1,8}", written)
    if len(numbers) == 1 < len(order):  # no separators
        widths = "".join(r"(\d{4}|\d\d)" if field == "y" else r"(\d\d)" for field in order)
        numbers = list(packed.groups()) if (packed := re.fullmatch(widths, numbers[0])) else []
    if len(numbers) != len(order):
        return None
    fields = dict(zip(order, numbers, strict=True))
    if not (1 <= int(fields.get("m", 1)) <= 12 and 1 <= int(fields.get("d", 1)) <= 31):
        return None
    return fields.get("y", ""), int(fields.get("m", 0)), int(fields.get("d", 0))
