"""Reads the kinds of ``say-as``, after the W3C's note "SSML 1.0 say-as attribute values"."""

import re

from ..languages import LanguageRules

_WHOLE = re.compile(r"(\d{1,3}(?:[,.\s]\d{3}){1,3}|\d{1,12})(?:st|nd|rd|th|\.)?")
_TIME = re.compile(r"(?i)(\d\d?)(?:[:.]?([0-5]\d)(?:[:.]?([0-5]\d))?)?\s?(?:([ap])(?:\.?m\.?)?)?")
_DATE_FORMAT = re.compile(r"(?:d+|m+|y+){1,3}")


def say_as(kind: str, form: str, written: str, rules: LanguageRules) -> str | None:
    """The words for ``written``, or ``None`` if it is not of that kind or the rules cannot tell."""
    if kind == "characters":
        return rules.spell(written)
    if kind == "digits":
        return rules.spell(re.sub(r"(?<=\d)[,-](?=\d)", " ", written))
    if kind == "telephone":
        groups = re.findall(r"\+?[\w*#]+", written)
        return ", ".join(map(rules.spell, groups))
    if not rules.figures:
        return None
    if kind in ("cardinal", "ordinal") and (whole := _WHOLE.fullmatch(written)):
        # Only the language knows whether "1.250" is grouped, and it reads that well unasked.
        if kind == "ordinal":
            return rules.figures.ordinal(int(re.sub(r"\D", "", whole[1])))
        if whole[1].isdecimal():
            return rules.figures.cardinal(int(whole[1]))
    if kind == "ordinal":
        return None
    if kind == "date" and form and not re.search(r"[^\W\d]", written):
        date = _date(form, written)
        return date and rules.read(rules.figures.date(*date))
    if kind == "time" and (time := _TIME.fullmatch(written)):
        clock = ":".join(filter(None, [time[1], time[2] or "00", time[3]]))
        # Without "at", three fields would be read as a duration.
        return rules.read(f"at\t{clock}" + (f"\t{time[4]}m" if time[4] else "")).split("\t", 1)[1]
    return rules.read(written)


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
