"""Text for voices that lack espeak-ng's rules, and so know neither digits nor capitals."""

import re
import unicodedata
from collections.abc import Container
from functools import cache

from unicode_rbnf import RbnfEngine

_NUMBER = re.compile(r"(?P<whole>\d{1,3}(?:,\d{3}){2,}(?!\d)|\d+)(?:[.,](?P<fraction>\d+))?")
# A longer number is easier to follow digit by digit.
_MOST_DIGITS = 12
_STAND_INS = dict.fromkeys("’ʼ‘`", "'") | {"…": ".", "–": "—", "—": "-"}


def spell_numbers(word: str, language: str) -> str:
    """Write out a word's numbers, if there are rules for the language."""
    engine = _engine(language.partition("-")[0].lower())
    if engine is None:
        return word

    def whole(digits: str) -> str:
        if len(digits) > _MOST_DIGITS or not int(digits[0]):
            return " ".join(engine.format_number(int(digit)).text for digit in digits)
        return engine.format_number(int(digits)).text

    def spell(number: re.Match[str]) -> str:
        said = whole(number["whole"].replace(",", ""))
        if number["fraction"]:
            said += f" {_point(engine)} {whole(number['fraction'])}"
        return f" {said} "

    return re.sub(r" (?=\W|$)", "", _NUMBER.sub(spell, word)).lstrip()


def letters(word: str, alphabet: Container[str]) -> list[str]:
    """Each character, or the nearest that the voice has."""
    return [
        character if character in alphabet else _STAND_INS.get(character, character.lower())
        for character in unicodedata.normalize("NFD", word)
    ]


@cache
def _engine(language: str) -> RbnfEngine | None:
    known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if known else None


def _point(engine: RbnfEngine) -> str:
    """The word for a decimal point. The engine itself would drop a fraction's leading zeros."""
    return " ".join(engine.format_number("5.5").text.split()[1:-1])
