"""Pocket TTS's record. It always runs on the CPU, so it plans no memory on a GPU."""

from ..family import Family, Offer, deferred
from .files import NAME, is_downloaded, locate, nearest, short_name
from .published import LANGUAGES, NAMES, language_of, published_config, small_size


def _offers() -> list[Offer]:
    """The newest of each kind, in its default voice."""
    offers = []
    for name in NAMES:
        if "-" in name and not small_size(name) and name != "english_2026-09_24l":
            continue
        config, (language, voice, _) = published_config(name), LANGUAGES[language_of(name)]
        here = any(
            map(is_downloaded, [config.weights_path, config.weights_path_without_voice_cloning])
        )
        quality = "high" if name.endswith("_24l") else "low" if small_size(name) else "medium"
        offers.append(Offer(short_name(name), voice, language, quality, 1, None, here))
    return offers


FAMILY = Family(
    title="Pocket TTS",
    sources=f"{NAME}, {NAME}-LANGUAGE or a .yaml",
    find=lambda source, config: locate(source),
    load=deferred(f"{__package__}.model:PocketModel"),
    offers=_offers,
    suggest=nearest,
    clones=True,
    quantizes=True,
)
