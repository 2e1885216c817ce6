"""English, as stressed ARPAbet with no gaps between words."""

import re
from difflib import SequenceMatcher

import regex

from ....text.capitals import lower_capitals
from ....text.heteronyms.model import find_heteronyms, part_of_speech
from ....text.heteronyms.senses import Sense
from ....text.phonetics import to_arpabet
from .english_words import homographs, say
from .figures import spell_out
from .symbols import ENGLISH_PHONES

_GIVEN = re.compile(r"⟦(\w+)⟧")
_AS_KNOWN = str.maketrans("’。！？，、；：…", "'.!?,,,,.")
# The model knows no other pause within a sentence than a comma. ":)" and "a–b" make none.
_PAUSE = re.compile(r"(?<! )[;:]| [;:](?!\S)| *(?:[—―⸺]|--)-*| [-–](?!\S)")
_FOREIGN = regex.compile(r"(?V1)[[\p{L}\p{N}\p{Mc}]--\p{ASCII}]+")
_ABBREVIATIONS = {"i.e.": "that is", "e.g.": "for example"}
# A capital starts a word, so "GPU" is three. Of a row of marks only the first counts, and one
# that stands alone only at the end.
_TOKEN = re.compile(r"[A-Za-z][a-z]*(?:'[a-z]+)?|(?<![-.,?! ])[-.,?!]|(?<= )[.,?!](?=[-.,?!]*$)")
_TAGS = {"ADJ": "JJ"}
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
    text = _in_letters(lower_capitals(text, "en"))
    senses = {start: sense for start, _, sense in find_heteronyms(text)}
    phones: list[str] = []
    for token in _TOKEN.finditer(text):
        if not token[0][0].isalpha():
            phones.append(token[0])
        elif token[0].lower() in homographs():
            phones += _choose(token, senses.get(token.start()))
        else:
            phones += say(token[0])
    return phones


def _in_letters(text: str) -> str:
    from anyascii import anyascii

    text = _FOREIGN.sub(lambda found: anyascii(found[0]), text)
    # Figures come first, or the stop in "。42" would become a decimal point.
    text = spell_out(text, "en").translate(_AS_KNOWN)
    text = re.sub(r"(?i)\b(?:i\.e|e\.g)\.", lambda found: _ABBREVIATIONS[found[0].lower()], text)
    text = regex.sub(r"\p{M}", "", _PAUSE.sub(", ", text))
    # Whatever has no phone still parts the words on either side.
    text = re.sub(r"(?<=[A-Za-z])[^-A-Za-z'.,?! ]+(?=[A-Za-z])", " ", text)
    return re.sub(r"[^-A-Za-z'.,?! ]", "", text)


def _choose(token: re.Match[str], sense: Sense | None) -> list[str]:
    """Upstream has another tagger, whose data must be downloaded."""
    special, usual, part = homographs()[token[0].lower()]
    if not sense:
        is_special = part_of_speech(token.string, token.start()).startswith(_TAGS.get(part, part))
        return special if is_special else usual
    wanted = (to_arpabet(sense.american) or "").split()
    return max(usual, special, key=lambda phones: SequenceMatcher(None, phones, wanted).ratio())
