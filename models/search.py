"""Finds voices that can be downloaded. Importing this does not import torch."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from babel import Locale, UnknownLocaleError

from ..errors import BadInputError, did_you_mean
from .family import Offer
from .installed import ask_each

_QUALITIES = ("high", "medium", "low", "x_low")


def language_name(offer: Offer) -> str:
    locale = _locale(offer.language)
    return (locale and locale.english_name) or offer.language


def search(words: Sequence[str]) -> list[Offer]:
    """The voices that every word describes, by language, then quality, then size."""
    listed = ask_each(lambda family: family.offers())
    offers = {offer: _terms(name, offer) for name, its_own in listed for offer in its_own}
    found = list(offers)
    languages = {offer.language.partition("-")[0] for offer in offers}
    for word in _plain(" ".join(words)).split():
        found = [o for o in found if _describes(word, o, offers[o], word in languages)]
        if not found:
            terms = {term for own in offers.values() for term in own}
            hint = "" if word in terms else did_you_mean(word, sorted(terms))
            raise BadInputError(
                f"no voice matches {' '.join(words)!r:.80}{hint}; try a language or a name"
            )
    return sorted(found, key=_rank)


def _rank(offer: Offer) -> tuple[str, int, int]:
    quality = _QUALITIES.index(offer.quality) if offer.quality in _QUALITIES else -1
    return language_name(offer), quality, offer.size or 0


def _describes(word: str, offer: Offer, terms: set[str], is_language: bool) -> bool:
    if is_language:  # "ca" is Catalan, not Canada.
        return offer.language.partition("-")[0] == word
    if word.replace("-", "_") in _QUALITIES:
        return offer.quality == word.replace("-", "_")
    return any(word == term or (len(word) > 2 and word in term) for term in terms)


def _terms(family: str, offer: Offer) -> set[str]:
    name = offer.voice or offer.model
    said = [family, name, *name.split("-"), offer.language, *offer.language.split("-")]
    own = (locale := _locale(offer.language)) and locale.language_name
    return set(_plain(" ".join([*said, language_name(offer), own or ""])).split())


def _plain(text: str) -> str:
    """Without capitals, accents or brackets, and with one kind of dash."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("_", "-"))
    return re.sub("[(),]", " ", re.sub("[\u0300-\u036f]", "", letters))


@cache
def _locale(tag: str) -> Locale | None:
    for known in (tag, tag.partition("-")[0]):
        try:
            return Locale.parse(known, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
    return None
