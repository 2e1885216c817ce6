"""Finds voices that can be downloaded. Importing this does not import torch."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from ..errors import BadInputError, ModelError, did_you_mean
from ..runtime.checkpoints.cache import cache_folder
from .gpt_sovits import files as gpt_sovits_files
from .kokoro import files as kokoro_files
from .kokoro import voices as kokoro_voices
from .piper import files as piper_files
from .piper import published as piper

log = logging.getLogger(__name__)

_QUALITIES = ("high", "medium", "low", "x_low")
# Its weights and all of its voices, which are one download.
_KOKORO_BYTES = 350_000_000


class Offer(NamedTuple):
    model: str
    voice: str | None  # if the model is not named after it
    family: str
    language: str
    quality: str
    speakers: int
    size: int | None  # in bytes
    downloaded: bool

    @property
    def language_name(self) -> str:
        locale = _locale(self.language)
        return (locale and locale.english_name) or self.language


def search(words: Sequence[str]) -> list[Offer]:
    """The voices that every word describes, by language, then quality, then size."""
    found = offers = _kokoro_offers() + _piper_offers()
    languages = {offer.language.partition("-")[0] for offer in offers}
    for word in _plain(" ".join(words)).split():
        found = [offer for offer in found if _describes(word, offer, word in languages)]
        if not found:
            terms = {term for offer in offers for term in _terms(offer)}
            hint = "" if word in terms else did_you_mean(word, sorted(terms))
            raise BadInputError(
                f"no voice matches {' '.join(words)!r:.80}{hint}; try a language or a name"
            )
    return sorted(found, key=_rank)


def unknown_model(source: str) -> ModelError:
    """The error for a bare name that is no model's, with what may have been meant."""
    name, kokoro = source.partition("@")[0], kokoro_files.NAME
    if name in kokoro_voices.PUBLISHED:
        return ModelError(f"{name} is a voice of Kokoro: use --model {kokoro} --voice {name}")
    hint = did_you_mean(name.partition("-")[0], [kokoro]) or piper_files.nearest(name)
    hint = hint or did_you_mean(name, gpt_sovits_files.NAMES)
    if not hint and (hint := did_you_mean(name, kokoro_voices.PUBLISHED)):
        hint = hint.replace("?", f", with --model {kokoro}?")
    return ModelError(
        f"{source!r:.80} is not a model{hint}: give a name from `legato voices search`, an .onnx "
        "path, a hub id or a checkpoint folder"
    )


def _kokoro_offers() -> list[Offer]:
    name, language_of = kokoro_files.NAME, kokoro_voices.language_of
    here = {f.stem for f in cache_folder(kokoro_files.REPOSITORY).glob("snapshots/*/voices/*.bin")}
    return [
        Offer(name, voice, name, language_of(voice), "high", 1, _KOKORO_BYTES, voice in here)
        for voice in kokoro_voices.PUBLISHED
    ]


def _piper_offers() -> list[Offer]:
    try:
        return [
            Offer(v.name, None, "piper", v.language, v.quality, v.speakers, v.size, v.downloaded)
            for v in piper.published()
        ]
    except ModelError as error:
        log.warning("Only downloaded Piper voices are listed: %s", error)
    here = ((name, name.split("-")) for name in piper.downloaded())
    return [
        Offer(name, None, "piper", parts[0].replace("_", "-"), parts[-1], 1, None, True)
        for name, parts in here
    ]


def _rank(offer: Offer) -> tuple[str, int, int]:
    quality = _QUALITIES.index(offer.quality) if offer.quality in _QUALITIES else -1
    return offer.language_name, quality, offer.size or 0


def _describes(word: str, offer: Offer, is_language: bool) -> bool:
    if is_language:  # "ca" is Catalan, not Canada.
        return offer.language.partition("-")[0] == word
    if word.replace("-", "_") in _QUALITIES:
        return offer.quality == word.replace("-", "_")
    return any(word == term or (len(word) > 2 and word in term) for term in _terms(offer))


def _terms(offer: Offer) -> set[str]:
    name = offer.voice or offer.model
    said = [offer.family, name, *name.split("-"), offer.language, *offer.language.split("-")]
    own = (locale := _locale(offer.language)) and locale.language_name
    return set(_plain(" ".join([*said, offer.language_name, own or ""])).split())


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
