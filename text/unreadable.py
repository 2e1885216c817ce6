"""Leaves out the writing that a voice cannot read, where espeak-ng would name each letter."""

import functools
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

import regex

from .reading import Reading

# CLDR's names for writing that is not one script of Unicode's.
_MIXED = {"Jpan": "Hani Hira Kana", "Kore": "Hang Hani", "Hans": "Hani", "Hant": "Hani"}
# What each script is called, and a Piper voice that reads it. Kana tell Japanese from Chinese.
_VOICES = {
    r"\p{Hiragana}\p{Katakana}": ("Japanese", "ja_JP-hi_fi_captain-medium"),
    r"\p{Hangul}": ("Korean", "ko_KR-kss-medium"),
    r"\p{Han}": ("Chinese", "zh_CN-huayan-medium"),
    r"\p{Cyrillic}": ("Cyrillic", "ru_RU-irina-medium"),
    r"\p{Greek}": ("Greek", "el_GR-rapunzelina-medium"),
    r"\p{Arabic}": ("Arabic", "ar_JO-kareem-medium"),
    r"\p{Hebrew}": ("Hebrew", "he_IL-saspeech-medium"),
    r"\p{Devanagari}": ("Devanagari", "hi_IN-pratham-medium"),
    r"\p{Bengali}": ("Bengali", "bn_BD-google-medium"),
    r"\p{Gujarati}": ("Gujarati", "gu_IN-google-medium"),
    r"\p{Kannada}": ("Kannada", "kn_IN-google-medium"),
    r"\p{Malayalam}": ("Malayalam", "ml_IN-arjun-medium"),
    r"\p{Tamil}": ("Tamil", "ta_IN-google-medium"),
    r"\p{Telugu}": ("Telugu", "te_IN-maya-medium"),
    r"\p{Thai}": ("Thai", "th_TH-tsync2-medium"),
    r"\p{Armenian}": ("Armenian", "hy_AM-gor-medium"),
    r"\p{Georgian}": ("Georgian", "ka_GE-natia-medium"),
    r"\p{Latin}": ("Latin", "en_US-ljspeech-medium"),
}
_NOT_LATIN = regex.compile(r"(?V1)[\p{L}--\p{Latin}--\p{Common}]")
_SAYABLE = regex.compile(r"[\p{L}\p{N}]")
_FIGURES_ALONE = regex.compile(r"\P{Latin}*\d\P{Latin}*")
_ENDING = regex.compile(r"[,;:.!?]*$")


def in_own_script(word: str, language: str) -> str:
    """What a voice of that language can read of a word: its own script, and Latin."""
    return _foreign(language).sub(" ", word) if _NOT_LATIN.search(word) else word


def skip_unreadable(reading: Reading, readable: Callable[[str], str]) -> tuple[Reading, str]:
    """The reading with only what is ``readable`` of each word, and the words that lost some."""
    spoken = reading.spoken.split()
    kept = list(map(readable, spoken))
    if kept == spoken:
        return reading, ""
    skipped = " ".join(word for word, left in zip(spoken, kept, strict=True) if word != left)
    for written in reading.words:
        # The figure in 3時 is of no use without the rest.
        own = slice(written.first, written.stop)
        if kept[own] != spoken[own] and _FIGURES_ALONE.fullmatch(written.text):
            kept[own] = [""] * len(kept[own])
    said: list[str] = []
    counts = []
    for word, left in zip(spoken, kept, strict=True):
        parts = [word] if left == word else list(filter(_SAYABLE.search, left.split()))
        said += parts
        counts.append(len(parts))
        if left != word and said and said[-1][-1].isalnum():  # Its stop or comma is still heard.
            said[-1] += _ENDING.findall(word)[0]
    if not any(map(_SAYABLE.search, said)):
        said, counts = [], [0] * len(counts)
    at = list(accumulate(counts, initial=0))
    words = (word._replace(first=at[word.first], stop=at[word.stop]) for word in reading.words)
    return replace(
        reading,
        spoken=" ".join(said),
        words=tuple(word for word in words if word.stop > word.first),
        marks=tuple((name, at[before]) for name, before in reading.marks),
        spelled=tuple((at[first], at[stop]) for first, stop in reading.spelled),
    ), skipped


def advice(voice: str, skipped: str) -> str:
    """What a voice could not read, and which one can. It quotes none of the text."""
    found = (named for letters, named in _VOICES.items() if regex.search(f"[{letters}]", skipped))
    script, other = next(found, ("such", "omnivoice"))
    return (
        f"{voice} cannot read {script} text; choose a voice that can, "
        f"or load one such as --model {other}"
    )


@functools.lru_cache(maxsize=64)
def _foreign(language: str) -> regex.Pattern[str]:
    from babel.core import get_global  # Babel is loaded only by servers that need it

    primary = language.partition("-")[0].lower()
    likely = get_global("likely_subtags").get({"cmn": "zh"}.get(primary, primary), "und_Latn")
    script = likely.split("_")[1]
    own = "".join(rf"\p{{Script={each}}}" for each in _MIXED.get(script, script).split())
    letter = rf"[\p{{L}}--[\p{{Latin}}\p{{Common}}{own}]]"
    # A Greek letter or two is a symbol, as in 5 kΩ, and espeak-ng names it.
    symbols = r"[Α-Ωα-ω]{1,2}(?![\p{Greek}\p{M}])(*SKIP)(*FAIL)"
    clinging = rf"[{letter}\p{{M}}\p{{Lm}}\u200c\u200d\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f]"
    return regex.compile(rf"(?V1)(?<!\p{{Greek}}){symbols}|{letter}{clinging}*")
