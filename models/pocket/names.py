"""What ``--model`` takes for Pocket TTS."""

import re

from ...errors import ModelError, did_you_mean
from .published import GATED, LANGUAGES, NAMES, OPEN, small_size

NAME = "pocket"
_YAML = re.compile(r"\.ya?ml(@[^@]+)?$", re.IGNORECASE)


def short_name(published: str) -> str:
    """What ``--model`` takes for it. A small model has had only one release."""
    parts = published.split("_")[: -1 if small_size(published) else None]
    return NAME if published == "english" else "-".join([NAME, *parts])


_SOURCES = {
    **{f"{NAME}-{name}".replace("_", "-"): name for name in NAMES},
    **{f"{NAME}-{tag}": language for language, (tag, *_) in LANGUAGES.items()},
    **{short_name(name): name for name in NAMES},
    **dict.fromkeys((f"{NAME}-tts", GATED, OPEN), "english"),
}


def published_name(source: str) -> str | None:
    """The makers' name for it."""
    return _SOURCES.get(source.lower().replace("_", "-"))


def is_config(source: str) -> bool:
    return bool(_YAML.search(source))


def nearest(typed: str) -> str:
    if not typed.lower().startswith(f"{NAME}-"):
        return did_you_mean(typed, [NAME])
    languages = ", ".join(LANGUAGES)
    raise ModelError(
        f"there is no Pocket TTS model {typed!r:.80}{did_you_mean(typed, map(short_name, NAMES))}; "
        f"use {NAME}-LANGUAGE for {languages}, or see `legato voices search {NAME}`"
    )
