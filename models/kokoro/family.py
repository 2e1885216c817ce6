"""Kokoro's record."""

from pathlib import Path

from ...errors import ModelError, did_you_mean
from ...runtime.checkpoints.cache import cache_folder
from ...runtime.devices.memory_plan import GIB, Memory
from ...runtime.devices.placement import Placement
from ..family import Config, Family, Offer, deferred
from .files import MODEL_TYPE, NAME, REPOSITORY, Files, folder_of, hub_id, locate
from .voices import PUBLISHED, language_of

# Its weights and all of its voices, which are one download.
_DOWNLOAD_BYTES = 350_000_000
# That of the largest batch. Its graphs hold this much, and under load so do batches without one.
_BATCH_BYTES = 9 * GIB // 4


def _find(source: str, config: Config) -> Files | None:
    if folder := folder_of(source):
        return locate(str(folder), Path(source).expanduser())
    if hub_id(source) != source or config.get("model_type") == MODEL_TYPE:
        return locate(hub_id(source))
    if "istftnet" in config:
        raise ModelError(
            f"{source} holds Kokoro as a pickle, which is never opened: use --model {NAME}"
        )
    return None


def _memory(files: Files, placement: Placement) -> Memory:
    weights = {"weights": files.weights.stat().st_size}
    return Memory(weights=weights, workspace=_BATCH_BYTES, most_cache=_BATCH_BYTES)


def _offers() -> list[Offer]:
    here = {file.stem for file in cache_folder(REPOSITORY).glob("snapshots/*/voices/*.bin")}
    return [
        Offer(NAME, voice, language_of(voice), "high", 1, _DOWNLOAD_BYTES, voice in here)
        for voice in PUBLISHED
    ]


def _suggest(name: str) -> str:
    if name in PUBLISHED:
        raise ModelError(f"{name} is a voice of Kokoro: use --model {NAME} --voice {name}")
    voice = did_you_mean(name, PUBLISHED).replace("?", f", with --model {NAME}?")
    return did_you_mean(name.partition("-")[0], [NAME]) or voice


FAMILY = Family(
    title="Kokoro",
    sources=NAME,
    find=_find,
    load=deferred(f"{__package__}.model:KokoroModel"),
    memory=_memory,
    offers=_offers,
    suggest=_suggest,
)
