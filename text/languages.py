"""Which speller reads a text: that of its language, or none if it has none or is not known."""

import re
from functools import cache, lru_cache

import regex

from . import lexicon
from .cldr.grammars import GRAMMARS
from .english.speller import EnglishSpeller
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
    return _from_cldr(primary, region) if primary in GRAMMARS else Speller()


@cache
def _english(american: bool) -> Speller:
    return EnglishSpeller(american=american)


@lru_cache(maxsize=32)
def _from_cldr(language: str, region: str) -> Speller:
    from .cldr.speller import CldrSpeller  # Babel is loaded only by servers that need it

    return CldrSpeller(language, region)


def is_english(text: str) -> bool | None:
    """Whether a text is plainly English, or None if it gives no sign either way."""
    if not text.isascii() and _OTHER_SCRIPT.search(text):
        return False
    found = set(_WORD.findall(text))
    # An accent counts against English, but not in a name.
    accented = any(word.islower() and not word.isascii() for word in found)
    found = {word.lower() for word in found}
    ours, theirs = len(found & lexicon.ENGLISH), len(found & lexicon.NOT_ENGLISH) + accented
    return ours > theirs if ours or theirs else None
