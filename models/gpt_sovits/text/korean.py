"""Korean: its letters as they sound, after g2pK's rules."""

import re
import unicodedata

from ....text.phonemizer.client import transcribe
from .figures import spell_out
from .symbols import IDS

_AS_KNOWN = str.maketrans("：；，、·。！？ ", ",,,,,.!?空")
# For whatever else is written.
_PAUSE = "停"
_GLIDES = (
    "ㅘㅗㅏ ㅙㅗㅐ ㅚㅗㅣ ㅝㅜㅓ ㅞㅜㅔ ㅟㅜㅣ ㅢㅡㅣ ㅑㅣㅏ ㅒㅣㅐ ㅕㅣㅓ ㅖㅣㅔ ㅛㅣㅗ ㅠㅣㅜ"
)
_AS_TWO_VOWELS = {ord(glide[0]): glide[1:] for glide in _GLIDES.split()}


def read(text: str) -> list[str]:
    said = "".join(transcribe("g2pk", "", [spell_out(text, "ko")], each_alone=False).phonemes)
    letters = "".join(map(_letter, unicodedata.normalize("NFD", said))).translate(_AS_TWO_VOWELS)
    # g2pK carries the ㄹ of 을 or 를 over to the next word, and upstream undoes that.
    letters = re.sub("(?<=[ㅇㄹ]ㅡㄹ )ㄹ", "ㄴ", letters)
    letters = re.sub("(?<=[ㄱ-ㅣ])$", ".", letters)
    return [letter if letter in IDS else _PAUSE for letter in letters.translate(_AS_KNOWN)]


def _letter(jamo: str) -> str:
    """A letter is the same phone at the start of a syllable as at its end."""
    name = re.sub("CHOSEONG|JUNGSEONG|JONGSEONG", "LETTER", unicodedata.name(jamo, ""))
    try:
        return unicodedata.lookup(name)
    except KeyError:
        return jamo
