"""Japanese: OpenJTalk's phones, with [ where the pitch rises and ] where it falls."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex

from ....text.phonemizer.client import transcribe
from .figures import spell_out
from .symbols import single_marks

_AS_KNOWN = str.maketrans("：；，、·。！？", ",,,,,.!?")
_PIECE = regex.compile(r"(?P<words>[\p{L}\p{N}・]+)|\S")
# Of a full-context label: the phone, its mora's distance from the accent, that mora's place in
# its phrase from the front and from the back, and the phrase's length.
_LABEL = re.compile(r"-(\w+)\+.*?/A:([-\w]+)\+(\w+)\+(\w+)/.*?/F:(\w+?)_")
_MORA_ENDS = frozenset(["a", "e", "i", "o", "u", "N", "cl"])
# It has no symbol, so the model knows it as the unknown one.
_PHRASE_END = "#"
# OpenJTalk's buffers are of a fixed size.
_LONGEST = 200


def read(text: str) -> list[str]:
    text = single_marks(spell_out(text, "ja")).lower()
    phones: list[str] = []
    for piece in _PIECE.finditer(text):
        if not (words := piece["words"]):
            phones.append(piece[0].translate(_AS_KNOWN))
            continue
        for at in range(0, len(words), _LONGEST):
            labels = transcribe("openjtalk", "", [words[at : at + _LONGEST]], each_alone=False)
            phones += _with_pitch(labels.phonemes)
    return phones


def _with_pitch(labels: list[str]) -> Iterator[str]:
    """The first and last labels are silence."""
    fields = [found.groups() for label in labels if (found := _LABEL.search(label))]
    for (phone, accent, place, left, length), after in pairwise(fields[1:]):
        if phone == "pau":
            yield "_"
            continue
        phone = phone.lower() if phone in "AEIOU" else phone  # capitals are unvoiced
        yield phone
        next_place = after[2]
        if left == next_place == "1" and phone in _MORA_ENDS:
            yield _PHRASE_END
        elif accent == "0" and place != length and next_place == str(int(place) + 1):
            yield "]"
        elif (place, next_place) == ("1", "2"):
            yield "["
