"""English, as stressed ARPAbet with no gaps between words."""

import re

import regex

from ....text.grammar import parts_of_speech
from .english_numbers import spell_out
from .english_words import homographs, say
from .symbols import ENGLISH_PHONES

_GIVEN = re.compile(r"⟦(\w+)⟧")
_AS_KNOWN = str.maketrans("’。！？，、；：", "'.!?,,,,")
_FOREIGN = regex.compile(r"(?V1)[[\p{L}\p{N}\p{Mc}]--\p{ASCII}]+")
_ABBREVIATIONS = {"i.e.": "that is", "e.g.": "for example"}
# A capital starts a word, so "GPU" is three. Of a row of marks only the first counts, and one
# that stands alone only at the end.
_TOKEN = re.compile(r"[A-Za-z][a-z]*(?:'[a-z]+)?|(?<![-.,?! ])[-.,?!]|(?<= )[.,?!](?=[-.,?!]*$)")
_TAGS = {"V": "VERB", "N": "NOUN", "ADJ": "ADJ"}
_FEWEST_PHONES = 4


def pronounced(phones: str) -> str:
    """The notation for a word whose phones the caller gave."""
    return f"⟦{phones.replace(' ', '_')}⟧"


def read(text: str) -> list[str]:
    phones: list[str] = []
    for n, part in enumerate(_GIVEN.split(text)):
        given = part.split("_")
        phones += given if n % 2 and ENGLISH_PHONES.issuperset(given) else _read_written(part)
    # Upstream leads so short a run in with a pause.
    return [",", *phones] if 0 < len(phones) < _FEWEST_PHONES else phones


def _read_written(text: str) -> list[str]:
    tokens = _TOKEN.findall(_in_letters(text))
    neighbours = ["", *(token.lower() if token[0].isalpha() else "" for token in tokens), ""]
    phones: list[str] = []
    for token, before, word, after in zip(
        tokens, neighbours, neighbours[1:], neighbours[2:], strict=False
    ):
        if not word:
            phones.append(token)
        elif word in homographs():
            phones += _choose(before, word, after)
        else:
            phones += say(token)
    return phones


def _in_letters(text: str) -> str:
    from anyascii import anyascii

    text = _FOREIGN.sub(lambda found: anyascii(found[0]), text.translate(_AS_KNOWN))
    text = re.sub(r"(?i)\b(?:i\.e|e\.g)\.", lambda found: _ABBREVIATIONS[found[0].lower()], text)
    text = regex.sub(r"\p{M}", "", spell_out(text))
    # Whatever has no phone still parts the words on either side.
    text = re.sub(r"(?<=[A-Za-z])[^-A-Za-z'.,?! ]+(?=[A-Za-z])", " ", text)
    return re.sub(r"[^-A-Za-z'.,?! ]", "", text)


def _choose(before: str, word: str, after: str) -> list[str]:
    """Upstream has a tagger, whose data must be downloaded. Here the neighbours decide."""
    special, usual, part = homographs()[word]
    tags = parts_of_speech(before, after)
    match word:
        case "read":
            is_special = not {"VBD", "VBN"}.intersection(tags)
        case "used":
            is_special = after != "to" or "VBN" in tags
        case _:
            is_special = _TAGS.get(part) in tags
    return special if is_special else usual
