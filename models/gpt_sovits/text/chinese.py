"""Reduces Mandarin or Cantonese to simplified Han characters and the six marks with phones."""

import re
from typing import Any

import regex

from ....text.lexicon import table
from .figures import spell_out
from .supplies import once
from .symbols import MARKS

GREEK = table(
    "α=阿尔法, β=贝塔, γ=伽玛, Γ=伽玛, δ=德尔塔, Δ=德尔塔, ε=艾普西龙, ζ=捷塔, "
    "η=依塔, θ=西塔, Θ=西塔, ι=艾欧塔, κ=喀帕, λ=拉姆达, Λ=拉姆达, μ=缪, "
    "ν=拗, ξ=克西, Ξ=克西, ο=欧米克伦, π=派, Π=派, ρ=肉, σ=西格玛, "
    "ς=西格玛, Σ=西格玛, τ=套, υ=宇普西龙, φ=服艾, Φ=服艾, χ=器, ψ=普赛, "
    "Ψ=普赛, ω=欧米伽, Ω=欧米伽"
)
_IN_HAN = str.maketrans(GREEK | {"〇": "零"})
_AS_KNOWN = str.maketrans("：；，、·/。！？~～", ",,,,,,.!?……")
_UNREAD = regex.compile(rf"(?V1)[^[\p{{Han}}&&\p{{Lo}}]{regex.escape(MARKS)}]")


def tidy(text: str, language: str = "zh") -> str:
    text = _simplified(spell_out(text, language)).translate(_IN_HAN)
    text = text.replace("...", "…").translate(_AS_KNOWN)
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
