"""Mandarin: for each character an initial, and a final with its tone."""

import re
from typing import NamedTuple

from .chinese import tidy
from .mandarin_words import cut, syllables
from .sandhi import join_words, spoken_tones
from .symbols import IDS, MARKS, UNKNOWN, single_marks

_CLAUSE = re.compile(rf"[^{re.escape(MARKS)}]*[{re.escape(MARKS)}]?")
# Hums have no vowel, so no phones.
_HUMS = str.maketrans("嗯呣", "恩母")
_INITIAL = re.compile("[zcs]h|[^aeo]|")
# Finals that the model tells apart, though pinyin spells them alike.
_FINALS = {"ye": "E", "yan": "En"}
_FINALS |= dict.fromkeys(("zhi", "chi", "shi", "ri"), "ir") | dict.fromkeys(
    ("zi", "ci", "si"), "i0"
)


class Character(NamedTuple):
    written: str
    phones: tuple[str, ...]


def read(text: str) -> list[Character]:
    characters: list[Character] = []
    for clause in _CLAUSE.findall(single_marks(tidy(text)).translate(_HUMS)):
        for word in join_words(cut(clause)):
            sounds = zip(word.text, syllables(word.text), spoken_tones(word), strict=True)
            characters += (Character(c, _phones(c, said.sound, tone)) for c, said, tone in sounds)
    return characters


def _phones(written: str, sound: str, tone: int) -> tuple[str, ...]:
    if written in MARKS:
        return (written,)
    sound = "o" if sound == "yo" else sound  # as upstream has 哟
    initial = found[0] if (found := _INITIAL.match(sound)) else ""
    final = _FINALS.get(sound) or sound.removeprefix(initial)
    if initial in ("j", "q", "x", "y"):
        final = re.sub("^u", "v", final)
    # A syllable with no initial has a silent one, named for its vowel.
    phones = initial or 2 * sound[:1].upper(), f"{final}{tone}"
    return phones if all(phone in IDS for phone in phones) else (UNKNOWN,)
