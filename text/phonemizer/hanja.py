"""How Korean reads Han characters, one at a time."""

import functools
import lzma
import unicodedata
from pathlib import Path

# Its header has its source and licence.
_TABLE = Path(__file__).with_name("hanja.txt.xz")
# As conjoining letters: ㄹ, ㄴ, the silent ㅇ, and ㅣ with the vowels that start like it.
_R, _N, _SILENT, _LIKE_I = "\u1105", "\u1102", "\u110b", "\u1163\u1167\u1168\u116d\u1172\u1175"


def by_character(word: str, *, starts_word: bool) -> str:
    said = "".join(_syllables().get(character, character) for character in word)
    first, *rest = list(unicodedata.normalize("NFD", said))
    # No Sino-Korean word starts with ㄹ, or with ㄴ before ㅣ: 李 is 이, and 老 is 노.
    if starts_word and first in (_R, _N):
        first = _SILENT if rest[0] in _LIKE_I else _N
    return unicodedata.normalize("NFC", "".join([first, *rest]))


@functools.cache
def _syllables() -> dict[str, str]:
    lines = lzma.decompress(_TABLE.read_bytes()).decode().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {character: syllable for syllable, characters in rows for character in characters}
