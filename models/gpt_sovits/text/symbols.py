"""The 732 phones of v2 and later, in the order of the models' embeddings."""

import re

UNKNOWN = "UNK"
MARKS = "!,-.?…"
_LATER_MARKS = re.compile(rf"(?<=[{re.escape(MARKS)}])[{re.escape(MARKS)}]+")


def single_marks(text: str) -> str:
    """Only the first of a row. Upstream found that more make the model repeat its clip."""
    return _LATER_MARKS.sub("", text)


def _names(stems: str, tones: str = "") -> list[str]:
    return [stem + tone for stem in stems.split() for tone in tones or [""]]


_ENGLISH = [
    *_names("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW", "012"),
    *_names("B CH D DH ER F G HH IH JH K L M N NG P R S SH T TH V W Y Z ZH"),
]
_MANDARIN = [
    *_names(
        "E En a ai an ang ao e ei en eng er i i0 ia ian iang iao ie in ing iong ir iu o ong ou "
        "u ua uai uan uang ui un uo v van ve vn",
        "12345",
    ),
    *_names("AA EE OO b c ch d f g h j k l m n p q r s sh t w x y z zh"),
]
_JAPANESE = _names("I U a by cl dy e gy hy i ky my ny o py ry ts u v")
_KOREAN = "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎㅏㅐㅓㅔㅗㅜㅡㅣ停空"
_CANTONESE = [
    *_names(
        "a aa aai aak aam aan aang aap aat aau ai ak am an ang ap at au e ei ek eng eoi eon eot "
        "g i ik im in ing ip it iu k m n o oe oek oeng oi ok on ong ot ou p t u ui uk un ung ut "
        "yu yun yut",
        "123456",
    ),
    *_names("a aa ai ak au b c d e f g gw h j k kw l m n ng o oi ok on ou p s t uk w z"),
]

SYMBOLS = (
    *sorted([*MARKS, "_", "SP", "SP2", "SP3", UNKNOWN, *_ENGLISH, *_MANDARIN, *_JAPANESE]),
    *"[]",
    *_KOREAN,
    *sorted(f"Y{sound}" for sound in _CANTONESE),
)
IDS = {symbol: number for number, symbol in enumerate(SYMBOLS)}
ENGLISH_PHONES = frozenset(_ENGLISH)
