"""Mandarin: for each character an initial, and a final with its tone."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from .chinese import tidy
from .g2pw import G2pw
from .mandarin_words import Syllable, TaggedWord, cut, syllables
from .polyphones import by_rule, correct, listed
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


# Gives a syllable for each character of a clause's words.
Chooser: TypeAlias = Callable[[Sequence[TaggedWord]], Sequence[Syllable]]


def by_g2pw(g2pw: G2pw, vocabulary: Mapping[str, int]) -> Chooser:
    def choose(words: Sequence[TaggedWord]) -> Sequence[Syllable]:
        unlisted = [not listed(word.text) for word in words for _ in word.text]
        clause = "".join(word.text for word in words)
        read = zip(clause, g2pw.read(clause, vocabulary, unlisted), syllables(clause), strict=True)
        # A few of its readings are Taiwan's alone, and have no phones.
        return [
            said if said and UNKNOWN not in _phones(written, *said) else usual
            for written, said, usual in read
        ]

    return choose


def read(text: str, choose: Chooser = by_rule) -> list[Character]:
    characters: list[Character] = []
    for clause in _CLAUSE.findall(single_marks(tidy(text)).translate(_HUMS)):
        words = join_words(cut(clause))
        chosen = iter(choose(words))
        for word in words:
            sounded = correct(word.text, list(islice(chosen, len(word.text))))
            sounds = zip(word.text, sounded, spoken_tones(word, sounded), strict=True)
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
