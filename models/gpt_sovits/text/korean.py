"""Korean: its letters as they sound, after g2pK's rules."""

import re
import unicodedata

from ....text.phonemizer.client import transcribe
from .symbols import IDS

_AS_KNOWN = str.maketrans("：；，、·。！？ ", ",,,,,.!?空")
# For whatever else is written.
_PAUSE = "停"
_GLIDES = (
    "ㅘㅗㅏ ㅙㅗㅐ ㅚㅗㅣ ㅝㅜㅓ ㅞㅜㅔ ㅟㅜㅣ ㅢㅡㅣ ㅑㅣㅏ ㅒㅣㅐ ㅕㅣㅓ ㅖㅣㅔ ㅛㅣㅗ ㅠㅣㅜ"
)
_AS_TWO_VOWELS = {ord(glide[0]): glide[1:] for glide in _GLIDES.split()}
_DIGITS = str.maketrans("0123456789", "영일이삼사오육칠팔구")
_CURRENCIES = {"₩": "원", "$": "달러", "€": "유로", "£": "파운드", "¥": "엔"}
_PRICE = re.compile(rf"([{''.join(_CURRENCIES)}])(\d+(?:[.,]\d+)*)")
_CLOCK = re.compile(r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d)(?![\d:])")


def read(text: str) -> list[str]:
    text = _CLOCK.sub(lambda time: f"{time[1]}시" + f" {int(time[2])}분" * (time[2] != "00"), text)
    text = _PRICE.sub(lambda price: price[2] + _CURRENCIES[price[1]], text)
    text = re.sub(r"(?<=\d)\.(\d+)", lambda found: "점" + found[1].translate(_DIGITS), text)
    # g2pK has no words for a longer number.
    text = re.sub(r"\d(?:,?\d){16,}", lambda found: found[0].translate(_DIGITS), text)
    text = text.replace("%", "퍼센트").replace("℃", "도")
    said = "".join(transcribe("g2pk", "", [text], each_alone=False).phonemes)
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
