"""Cuts mixed text into runs of one language, by script."""

import unicodedata
from typing import NamedTuple

import regex

from ....text.cldr.units import UNITS
from ....text.scripts import ONLY_CANTONESE
from ....text.tokens import any_of
from .chinese import GREEK

_KANA = r"[\p{Hiragana}\p{Katakana}]"
_HAN = r"[\p{Han}&&[\p{L}\p{N}]]"
_CJK = rf"[{_HAN}{_KANA}\p{{Hangul}}]"
# Any other alphabet is read as English, once it is transliterated.
_LETTER = rf"[\p{{L}}--{_CJK}--\p{{Lm}}]"
_WORD = rf"(?:⟦\w+⟧|{_LETTER})"
_FIGURE = rf"(?:(?<![\w%])[-−])?[$¥￥€£₩]?\p{{N}}+(?: ?{any_of(UNITS)}(?![A-Za-z]))?"
_PIECE = regex.compile(
    rf"(?V1)(?P<han>{_HAN}+)|(?P<ja>{_KANA}+)|(?P<ko>\p{{Hangul}}+)"
    rf"|(?P<figure>{_FIGURE})|(?P<greek>(?<!{_LETTER})[{''.join(GREEK)}](?!{_LETTER}))"
    # Figures between English words are English too.
    rf"|(?P<en>{_WORD}(?:[^{_LETTER}{_CJK}⟦，。！？；：、]*+{_WORD})*)"
)
_HAS_KANA, _HAS_HAN = regex.compile(f"(?V1){_KANA}"), regex.compile(f"(?V1){_HAN}")
_HAS_HANGUL, _HAS_LETTER = regex.compile(r"\p{Hangul}"), regex.compile(f"(?V1){_LETTER}")
_READ_HAN = ("zh", "yue", "ja", "ko")
# Wide letters and digits, narrow kana, ligatures and so on. Powers and marks keep their forms.
_VARIANTS = regex.compile(
    r"(?V1)[[\p{L}\p{Nd}\p{Nl}\p{Radical}％＋－＝．／＄＆＠]--[\p{ASCII}\u3130-\u318f]]+"
)


class LanguageRun(NamedTuple):
    language: str
    text: str


def plain(text: str) -> str:
    """With one form of each letter and digit, and single spaces."""
    text = _VARIANTS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = regex.sub(r"(?V1)[\d--[0-9]]", lambda digit: str(unicodedata.digit(digit[0], 0)), text)
    return " ".join(regex.sub(r"[\p{Cs}\0]", "", text).split())


def guess_language(text: str) -> str | None:
    """By script, or None if it has no letters. Latin ones count only when they are alone."""
    han = _HAS_HAN.findall(text)
    # Chinese borrows a kana now and then, for a name or a smiley.
    if _HAS_KANA.search(text) and not any(map(_is_only_chinese, han)):
        return "ja"
    if _HAS_HANGUL.search(text):
        return "ko"
    return "zh" if han else "en" if _HAS_LETTER.search(text) else None


def guess_spoken_language(transcript: str, told: str | None = None) -> str | None:
    """Words taken down as they were spoken also show whether Chinese is Cantonese.

    Clients say "zh" unless they are set up otherwise, so ``told`` settles only what is left open.
    """
    guess = guess_language(transcript)
    if guess == "zh" and ONLY_CANTONESE.intersection(transcript):
        return "yue"
    return told if guess is None or (guess == "zh" and told in _READ_HAN) else guess


def split_runs(text: str, language: str | None, usual: str = "en") -> list[LanguageRun]:
    """``language`` reads the Han characters if it can, and else ``usual``, the voice's own."""
    guess = guess_language(text)
    if guess == "en":
        return [LanguageRun("en", text)]
    han = language if language in _READ_HAN else _reader_of_han(text, guess, usual)
    assert han
    host = language or (han if guess == "zh" else guess) or usual
    kinds = {"han": han, "figure": host, "greek": host if host in ("zh", "yue") else "en"}
    starts: list[tuple[str, int]] = []
    for piece in _PIECE.finditer(text):
        assert piece.lastgroup
        found = kinds.get(piece.lastgroup, piece.lastgroup)
        if not starts or starts[-1][0] != found:
            starts.append((found, piece.start() if starts else 0))
    # Marks and spaces go with what is before them.
    ends = [start for _, start in starts[1:]] + [len(text)]
    return [
        LanguageRun(found, text[start:end])
        for (found, start), end in zip(starts, ends, strict=False)
    ]


def _reader_of_han(text: str, guess: str | None, usual: str) -> str:
    """Kana or Hangul decide, and then the voice, unless its language lacks some character."""
    han, likely = _HAS_HAN.findall(text), guess if guess in ("ja", "ko") else usual
    if likely == "ko":
        return "ko" if all(each.encode("cp949", "ignore") for each in han) else "zh"
    if likely == "ja":
        return "zh" if any(map(_is_only_chinese, han)) else "ja"
    return "yue" if likely == "yue" else "zh"


def _is_only_chinese(character: str) -> bool:
    return bool(character.encode("gb2312", "ignore")) and not character.encode("cp932", "ignore")
