"""Figures that reach English unread: in a transcript, amid Chinese, or with ``normalize`` off.

The session's rules, which read all other English text, are far fuller.
"""

import re

from unicode_rbnf import RbnfEngine

from .supplies import once

_MOST_DIGITS = 15
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_CURRENCIES = {"$": "dollar cent cents", "€": "euro cent cents", "£": "pound penny pence"}
_SIGNS = {"%": "percent", "&": "and", "+": "plus", "=": "equals", "×": "times", "°": "degrees"}
_SIGNS |= {"÷": "divided by", "@": "at"}


def spell_out(text: str) -> str:
    text = re.sub(r"(?<!\S)[-−](?=\d)", "negative ", text)
    text = re.sub(rf"([$€£])({_NUMBER})", _money, text)
    text = re.sub(r"\b([01]?\d|2[0-3]):([0-5]\d)\b", _time, text)
    text = re.sub(r"(?<!\d)(\d{1,9})(?:st|nd|rd|th)\b", lambda m: _spell(m[1], "ordinal"), text)
    text = re.sub(r"(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", text)
    text = re.sub(_NUMBER, lambda found: _year_or_number(found[0]), text)
    return re.sub(f"[{''.join(_SIGNS)}]( ?(?=\\w))?", _sign, text)


def _sign(found: re.Match[str]) -> str:
    return f" {_SIGNS[found[0][0]]}" + " " * (found[1] is not None)


def _money(found: re.Match[str]) -> str:
    unit, *hundredths = _CURRENCIES[found[1]].split()
    whole, _, cents = found[2].partition(".")
    if len(cents) != 2:
        whole, cents = found[2], "00"
    large = f"{_number(whole)} {unit}{'s' * (whole != '1')}"
    small = f"{_spell(cents)} {hundredths[cents != '01']}"
    return " " + (large if cents == "00" else small if whole == "0" else f"{large} and {small}")


def _time(found: re.Match[str]) -> str:
    return _in_pairs(found[1], found[2], "o'clock")


def _year_or_number(written: str) -> str:
    if not re.fullmatch(r"(?![12]00)[12]\d{3}", written):
        return _number(written)
    return _in_pairs(written[:2], written[2:], "hundred")


def _in_pairs(first: str, second: str, for_zeros: str) -> str:
    if second == "00":
        return f"{_spell(first)} {for_zeros}"
    return f"{_spell(first)} {'oh ' * second.startswith('0')}{_spell(second)}"


def _number(written: str) -> str:
    whole, point, decimals = written.replace(",", "").partition(".")
    is_code = len(whole) > _MOST_DIGITS or whole.startswith("0")
    words = list(map(_spell, whole)) if is_code else [_spell(whole)]
    return " ".join([*words, *["point"] * bool(point), *map(_spell, decimals)])


def _spell(digits: str, form: str = "numbering") -> str:
    return _engine().format_number(int(digits), ruleset_names=[f"spellout-{form}"]).text


@once
def _engine() -> RbnfEngine:
    return RbnfEngine.for_language("en")
