"""Pocket TTS's record. It always runs on the CPU, so it plans no memory on a GPU."""

from typing import Any

from ..family import Config, Family, Offer, deferred
from .names import NAME, is_config, nearest, published_name, short_name
from .published import LANGUAGES, NAMES, language_of, published_config, small_size

_locate, _is_downloaded = (
    deferred(f"{__package__}.files:{n}") for n in ("locate", "is_downloaded")
)
# The releases that have a date in their name are older, or the same as ``pocket``, but for this.
_LARGE_ENGLISH = "english_2026-09_24l"


def _find(source: str, config: Config) -> Any:
    return _locate(source) if published_name(source) or is_config(source) else None


def _offers() -> list[Offer]:
    """The newest of each kind, in its default voice."""
    offers = []
    for name in NAMES:
        if "-" not in name or small_size(name) or name == _LARGE_ENGLISH:
            config, (language, voice, _) = published_config(name), LANGUAGES[language_of(name)]
            weights = config["weights_path"], config["weights_path_without_voice_cloning"]
            quality = "high" if name.endswith("_24l") else "low" if small_size(name) else "medium"
            here = any(map(_is_downloaded, weights))
            offers.append(Offer(short_name(name), voice, language, quality, 1, None, here))
    return offers


FAMILY = Family(
    title="Pocket TTS",
    sources=f"{NAME}, {NAME}-LANGUAGE or a .yaml",
    find=_find,
    load=deferred(f"{__package__}.model:PocketModel"),
    parts=lambda files: files.paths,
    offers=_offers,
    suggest=nearest,
    clones=True,
    quantizes=True,
)
