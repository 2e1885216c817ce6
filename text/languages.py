"""Which speller reads a text: that of its language, or none if it has none or is not known."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

import regex

from . import lexicon
from .cldr.grammars import GRAMMARS
from .english.speller import EnglishSpeller
from .scripts import language_in, main_script
from .speller import Speller

# Tags and addresses are in no language.
_WORD = re.compile(r"<[^<>]*>|[/@.]\w+|([^\W\d_]+(?:'[a-z]+)?)")
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--[\p{Latin}µμπΩ]]|[¿¡]")


@lru_cache(maxsize=64)
def speller_for(language: str | None) -> Speller:
    """The speller for a tag such as "en-GB" or "pt_BR"."""
    primary = lexicon.primary_language(language)
    subtags = re.split("[-_]", (language or "").upper())[1:]
    region = next((tag for tag in subtags if re.fullmatch("[A-Z]{2}|419", tag)), "")
    if primary == "en":
        return _english(region in ("", "US"))
    if primary in ("zh", "cmn", "yue"):
        cantonese = primary == "yue" or not {"YUE", "HK", "MO"}.isdisjoint(subtags)
        traditional = "HANS" not in subtags and (cantonese or "HANT" in subtags or region == "TW")
        return _chinese(cantonese, traditional)
    if primary in ("ja", "ko", "ru", "hi"):
        return _of_figures(primary)
    return _from_cldr(primary, region) if primary in GRAMMARS else Speller()


@cache
def _english(american: bool) -> Speller:
    return EnglishSpeller(american=american)


@lru_cache(maxsize=32)
def _from_cldr(language: str, region: str) -> Speller:
    from .cldr.speller import CldrSpeller  # Babel is loaded only by servers that need it

    return CldrSpeller(language, region)


@cache
def _chinese(cantonese: bool, traditional: bool) -> Speller:
    from .figures.chinese import ChineseSpeller

    return ChineseSpeller(cantonese=cantonese, traditional=traditional)


@cache
def _of_figures(language: str) -> Speller:
    from .figures import hindi, japanese, korean, russian

    spellers: dict[str, Callable[[], Speller]] = {
        "hi": hindi.HindiSpeller,
        "ja": japanese.JapaneseSpeller,
        "ko": korean.KoreanSpeller,
        "ru": russian.RussianSpeller,
    }
    return spellers[language]()


def guess_language(text: str, so_far: str | None, transcript: str = "") -> str | None:
    """The language of a segment. If it gives no sign, that is ``so_far``, that of those before.

    Before any, a cloned voice's ``transcript`` settles what a script leaves open.
    """
    if script := main_script(text):
        if not so_far and main_script(transcript) == script:
            so_far = language_in(script, transcript, None)
        return language_in(script, text, so_far)
    english = _is_english(text)
    return so_far if english is None else "en" if english else None


def _is_english(text: str) -> bool | None:
    """Whether a text is plainly English, or None if it gives no sign either way."""
    if not text.isascii() and _OTHER_SCRIPT.search(text):
        return False
    found = set(_WORD.findall(text))
    # An accent counts against English, but not in a name.
    accented = any(word.islower() and not word.isascii() for word in found)
    found = {word.lower() for word in found}
    ours, theirs = len(found & lexicon.ENGLISH), len(found & lexicon.NOT_ENGLISH) + accented
    return ours > theirs if ours or theirs else None
