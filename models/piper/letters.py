"""Text for voices that lack espeak-ng's rules, and so know neither digits nor capitals."""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import cache

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from .config import END, PAD, START

# A tab parts the words, and so the thousands of "1 000". One comma alone is a decimal point.
_NUMBER = re.compile(
    r"(?P<whole>\d{1,3}(?:(?:,\d{3}){2,}|(?:\t\d{3})+)(?!\d)|\d+)(?:[.,](?P<fraction>\d+))?"
)
# A longer number is easier to follow digit by digit.
_MOST_DIGITS = 12
_STAND_INS = dict.fromkeys("’ʼ‘`", "'") | {"…": ".", "–": "—", "—": "-"}


def spell_numbers(words: Sequence[str], language: str) -> list[str]:
    """Each word with its numbers written out, if there are rules for the language."""
    engine = _engine(language.partition("-")[0].lower())
    if engine is None or not words:
        return list(words)

    def whole(digits: str) -> str:
        if len(digits) > _MOST_DIGITS or not int(digits[0]):
            return " ".join(engine.format_number(int(digit)).text for digit in digits)
        return engine.format_number(int(digits)).text

    def spell(number: re.Match[str]) -> str:
        said = whole(re.sub(r"\D", "", number["whole"]))
        if number["fraction"]:
            said += f" {_point(engine)} {whole(number['fraction'])}"
        return "\t" * number[0].count("\t") + f" {said} "

    spelled = _NUMBER.sub(spell, "\t".join(words)).split("\t")
    return [re.sub(r" (?=\W|$)", "", word).lstrip() for word in spelled]


def letters(word: str, alphabet: Container[str]) -> str:
    """Each character, or the nearest that the voice has, if any."""
    nearest = (
        character if character in alphabet else _STAND_INS.get(character, character.lower())
        for character in unicodedata.normalize("NFD", word)
        if character not in (PAD, START, END)
    )
    return "".join(character for character in nearest if character in alphabet)


@cache
def _engine(language: str) -> RbnfEngine | None:
    known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if known else None


def _point(engine: RbnfEngine) -> str:
    """The word for a decimal point. The engine itself would drop a fraction's leading zeros."""
    try:
        return " ".join(engine.format_number("5.5").text.split()[1:-1])
    except RbnfError:
        return ""
