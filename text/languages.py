"""Which rules read a text: those of its language, or none if it has none or is not known."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import regex

from . import lexicon
from .cldr.grammars import GRAMMARS
from .english import calendar, numbers
from .english.rules import AMERICAN, INTERNATIONAL
from .english.symbols import SPELLING

# Tags and addresses are in no language.
_WORD = re.compile(r"<[^<>]*>|[/@.]\w+|([^\W\d_]+(?:'[a-z]+)?)")
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--[\p{Latin}µμπΩ]]|[¿¡]")


class Figures(NamedTuple):
    """For figures whose kind is known. ``date`` writes one out for ``read``."""

    cardinal: Callable[[int], str]
    ordinal: Callable[[int], str]
    date: Callable[[str, int, int], str]


@dataclass(frozen=True, slots=True)
class LanguageRules:
    """``read`` puts figures and signs into words. ``spelling`` names single digits and signs."""

    read: Callable[[str], str]
    spelling: Mapping[str, str]
    figures: Figures | None = None

    def spell(self, text: str) -> str:
        """``text`` a character at a time, in the same slots."""
        return re.sub(
            r"\S+", lambda word: " ".join(self.spelling.get(c, c.upper()) for c in word[0]), text
        )


_LEFT_TO_THE_MODEL = LanguageRules(str, {})
_ENGLISH_FIGURES = Figures(numbers.cardinal, numbers.ordinal, calendar.date)


def rules_for(language: str | None) -> LanguageRules:
    """The rules for a tag such as "en-GB" or "pt_BR"."""
    primary = lexicon.primary_language(language)
    subtags = re.split("[-_]", (language or "").upper())[1:]
    region = next((tag for tag in subtags if re.fullmatch("[A-Z]{2}|419", tag)), "")
    if primary == "en":
        read = AMERICAN if region in ("", "US") else INTERNATIONAL
        return LanguageRules(read, SPELLING, _ENGLISH_FIGURES)
    return _from_cldr(primary, region) if primary in GRAMMARS else _LEFT_TO_THE_MODEL


@lru_cache(maxsize=32)
def _from_cldr(language: str, region: str) -> LanguageRules:
    from .cldr.rules import CldrRules  # Babel is loaded only by servers that need it

    rules = CldrRules(language, region)
    figures = Figures(rules.cardinal, rules.ordinal, rules.date)
    return LanguageRules(rules.read, rules.spelling, figures)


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
