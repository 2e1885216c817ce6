"""Qwen3-TTS's record."""

from ...errors import ModelError, did_you_mean
from ...runtime.checkpoints.cache import cache_folder
from ..family import Config, Family, Offer, deferred
from .files import DEFAULT_PRESET, NAME, REPOSITORY, Files, hub_id, locate

# Each speaks all ten languages. These are their own.
_PRESETS = {
    **dict.fromkeys(("ryan", "aiden"), "en"),
    **dict.fromkeys(("vivian", "serena", "uncle_fu", "dylan", "eric"), "zh"),
    "ono_anna": "ja",
    "sohee": "ko",
}
# For the languages that are no preset's own, the default one is offered.
_OTHERS = [(DEFAULT_PRESET, language) for language in ("de", "es", "fr", "it", "pt", "ru")]
_DOWNLOAD_BYTES = 4_520_000_000


def _find(source: str, config: Config) -> Files | None:
    is_ours = hub_id(source) != source or config.get("model_type") == "qwen3_tts"
    return locate(source) if is_ours else None


def _offers() -> list[Offer]:
    here = any(cache_folder(REPOSITORY).glob("snapshots/*/model.safetensors"))
    return [
        Offer(NAME, preset, language, "high", 1, _DOWNLOAD_BYTES, here)
        for preset, language in (*_PRESETS.items(), *_OTHERS)
    ]


def _suggest(name: str) -> str:
    # Piper has voices of some of these names, and says so first.
    if name.lower() in _PRESETS:
        raise ModelError(f"{name} is a voice of Qwen3-TTS: use --model {NAME} --voice {name}")
    if name.lower().startswith(f"{NAME}-12hz-"):
        return did_you_mean(name, [f"Qwen/{name}"])
    return did_you_mean(NAME if name.lower().startswith("qwen") else name, [NAME])


FAMILY = Family(
    title="Qwen3-TTS",
    sources=f"{NAME}, a hub id or a folder",
    find=_find,
    load=deferred(f"{__package__}.model:QwenModel"),
    memory=deferred(f"{__package__}.model:memory"),
    parts=lambda files: [files.codec],
    offers=_offers,
    suggest=_suggest,
    clones=True,
    quantizes=True,
)
