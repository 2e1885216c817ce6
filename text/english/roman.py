"""Roman numerals, where they cannot be the pronoun I, a letter or an acronym."""

import re

from ..lexicon import words
from ..slots import Match, Rule, Rules, followed, preceded
from .numbers import cardinal, ordinal

_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50}
_NUMBERED = words(
    "war chapter part act scene volume book section article title phase stage type class grade "
    "level tier episode season round appendix table figure schedule division bowl mark psalm"
)
_RULERS = words(
    "Alexander Alfonso Benedict Boniface Catherine Charles Clement Constantine Edward Elizabeth "
    "Felipe Ferdinand Francis Frederick George Gregory Gustav Henry Innocent Ivan James John Leo "
    "Louis Mary Mehmed Napoleon Nicholas Otto Paul Peter Philip Pius Ramesses Ramses Richard "
    "Robert Thutmose Urban Wilhelm William"
)
_ROYAL = re.compile(r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Sultan|Pharaoh)(?:\s\w+)?\s\Z")
_GIVEN_NAME = re.compile(
    rf"\b(?:{'|'.join(sorted(_RULERS))}|David|Joseph|Martin|Michael|Thomas)\s(?:[A-Z]\w*\.?\s)?\Z"
)
_WORLD = re.compile(r"(?i)\bworld\s\Z")
# The pronoun is never followed by these.
_NO_VERB = re.compile(
    r"\W*\Z|[.:;)—]|--|['’]s|\s(?:of|and|or|is|in|to|has|through|trials?|[A-Z]\w+)\b"
)
_ACRONYMS = words("IV VI XI XX XXX XL LI LV LX")


def _value(numeral: str) -> int:
    values = [_VALUES[char] for char in numeral]
    return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))


def _numeral(match: Match) -> str | None:
    word, gap, numeral = match["word"] or "", match["gap"] or "", match["numeral"]
    single = len(numeral) == 1
    royal = word.istitle() and preceded(match, _ROYAL)
    world_war = word.lower() == "war" and preceded(match, _WORLD)
    if numeral == "L" or (single and not (word.istitle() or world_war)):
        return None
    if numeral == "I" and not (royal or world_war or followed(match, _NO_VERB)):
        return None
    heir = numeral in ("II", "III", "IV") and word.istitle() and preceded(match, _GIVEN_NAME)
    if royal or heir or word in _RULERS:
        return f"{word}{gap}the {ordinal(_value(numeral))}"
    title = word.istitle() and (numeral in ("VI", "XI") or (numeral == "IV" and match.start() > 0))
    if word.lower() in _NUMBERED or title or not (single or numeral in _ACRONYMS):
        return f"{word}{gap}{cardinal(_value(numeral))}"
    return None


read_roman_numerals = Rules(
    r"\b[IVXL]+\b|WW",
    Rule(r"\bWW(I|1)\b", "World War one"),
    Rule(r"\bWW(II|2)\b", "World War two"),
    Rule(
        r"\b(?:(?P<word>[A-Za-z]{2,})(?P<gap>\s))?"
        r"(?P<numeral>(?=[IVXL])(?:XL|L?X{0,3})(?:IX|IV|V?I{0,3}))(?<=[IVXL])"
        r"(?![\w&/]|['’](?!s)|-[a-z]|\.\w)",
        _numeral,
    ),
)
