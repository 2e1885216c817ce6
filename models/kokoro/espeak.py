"""espeak-ng's phonemes, in the symbols that Kokoro was trained on."""

import re
from collections.abc import Sequence

from ...text.alignment import align
from ...text.capitals import lower_capitals
from ...text.notation import GIVEN, parts_of
from ...text.phonemizer.client import transcribe
from .words import take_apart


class Spelling:
    """Rewrites IPA by pairs such as ``aɪ=I``, the longest first."""

    def __init__(self, pairs: str) -> None:
        self._new = dict(pair.split("=") for pair in pairs.split())
        self._old = re.compile("|".join(sorted(self._new, key=len, reverse=True)))

    def __call__(self, ipa: str) -> str:
        return self._old.sub(lambda old: self._new[old[0]], ipa)


_JOINED = Spelling("aɪ=I aʊ=W eɪ=A oʊ=O əʊ=Q ɔɪ=Y dʒ=ʤ tʃ=ʧ c\u0327=ç ʲ= -=")
_CONSONANT = "[bdfɡklmnpstvzʃʒʤʧ]"
# Kokoro learned from espeak-ng 1.52, and later releases write these sounds another way.
_AS_LEARNED = {
    "it": [("ts", "ʦ"), ("dz", "ʣ"), ("ss", "S"), ("ɾ", "r")],
    "pt-BR": [
        ("ɐ(?!\u0303)", "æ"),
        (f"(?<={_CONSONANT})ɪ(?=[sz]?$)", "y"),
        ("O", "ow"),
        (f"\u0303n(?={_CONSONANT}|$)", "\u0303ŋ"),
        ("e\u0303", "A"),
        ("(?<=[iou])\u0303", ""),
        ("Am$", "Aŋ"),
        (f"(?<={_CONSONANT})ɾ", "r"),
        (f"ɾ(?={_CONSONANT})", "ɾə"),
    ],
}
# In Portuguese, these two do not stand for the sounds that IPA gives them.
_AS_HEARD = {"pt-BR": str.maketrans("æy", "ɐi")}
_VOICES = {"fr-FR": "fr", "pt-BR": "pt-br"}
# It is read in place of a word whose phonemes were given.
_UNDERSTUDY = "Bruno"


class Foreign:
    """Every language but English is read a sentence at a time, so that liaisons are made."""

    def __init__(self, language: str) -> None:
        self._voice = _VOICES.get(language, language)
        self._changes = _AS_LEARNED.get(language, [])
        self._as_heard = _AS_HEARD.get(language, {})

    def from_ipa(self, ipa: str) -> str:
        phonemes = _JOINED(ipa)
        for old, new in self._changes:
            phonemes = re.sub(old, new, phonemes)
        return phonemes

    def as_heard(self, symbols: str) -> str:
        return symbols.translate(self._as_heard)

    def read(self, written: Sequence[str]) -> list[str]:
        words = [take_apart(lower_capitals(word, self._voice)) for word in written]
        # Where espeak-ng would name a mark, it gets a comma.
        parts = [parts_of(word.text + "," * bool(word.text and word.after)) for word in words]
        asked = [GIVEN.sub(_UNDERSTUDY, part) for own in parts for part in own]
        heard, alone = transcribe("espeak", self._voice, asked, each_alone=True)
        found = ("".join(heard[a:b]) for a, b in align(heard, alone))
        return [
            word.around(" ".join([self._say(part, next(found)) for part in own]))
            for word, own in zip(words, parts, strict=True)
        ]

    def _say(self, part: str, ipa: str) -> str:
        return "".join(GIVEN.findall(part)) or self.from_ipa(ipa)
