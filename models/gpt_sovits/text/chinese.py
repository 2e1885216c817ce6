"""Reduces Mandarin or Cantonese to simplified Han characters and the six marks with phones."""

import re
from typing import Any

import regex

from .chinese_numbers import spell_out
from .supplies import once
from .symbols import MARKS

_AS_KNOWN = str.maketrans("：；，、·/。！？~～", ",,,,,,.!?……")
_UNREAD = regex.compile(rf"(?V1)[^[\p{{Han}}&&\p{{Lo}}]{regex.escape(MARKS)}]")


def tidy(text: str) -> str:
    text = spell_out(_simplified(text)).replace("...", "…").translate(_AS_KNOWN)
    text = re.sub("(.)々", r"\1\1", text)
    return _UNREAD.sub("", text)


def _simplified(text: str) -> str:
    """A rare simplified form is in no dictionary, so there the traditional one stays."""
    converted: str = _converter().convert(text)
    if len(converted) != len(text):
        return converted
    return "".join(
        new if "一" <= new <= "龥" else old for old, new in zip(text, converted, strict=True)
    )


@once
def _converter() -> Any:
    import opencc

    return opencc.OpenCC("t2s")
