"""Turns what was typed after ``--model`` into loaded models."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import ModelError
from ..runtime.checkpoints.files import fetch_folder, read_json
from ..runtime.devices.cores import set_kernel_threads
from ..runtime.devices.memory_plan import Memory, plan_memory
from ..runtime.devices.placement import Placement
from ..runtime.devices.shortage import fitting
from .base import Model
from .family import Config, Family
from .installed import ask_each, families, titles
from .origin import Origin

DEFAULT_MODEL = "en_US-ljspeech-medium"


def load_models(
    sources: Sequence[str],
    placement: Placement,
    gpu_memory: float | None = None,
    beside: Collection[Memory] = (),
) -> list[Model[Any, Any]]:
    """Fetch them all and plan their memory before any is loaded. ``gpu_memory`` is in GiB."""
    if placement.threads:
        set_kernel_threads(placement.threads)
    found = {source: _find(source) for source in sources}
    needs = {
        source: family.memory(files, placement)
        for source, (family, files) in found.items()
        if family.memory
    }
    caches, models = plan_memory(needs, placement, gpu_memory, beside), []
    for source, (family, files) in found.items():
        given = needs[source].with_cache(caches[source]) if source in needs else None
        origin = Origin(source, family.parts(files), given)
        with fitting(source, placement.device_name):
            models.append(family.load(files, replace(placement, cache_bytes=caches.get(source))))
        models[-1].origin = origin
    return models


def load_model(source: str, placement: Placement) -> Model[Any, Any]:
    return load_models([source], placement)[0]


def _find(source: str) -> tuple[Family[Any], Any]:
    if not families():
        raise ModelError("no model family is installed, not even Legato's own: install it again")
    if found := _first_to_find(source, {}):
        return found
    if "/" not in source and not Path(source).expanduser().is_dir():
        hints = ask_each(lambda family: family.suggest(source.partition("@")[0]))
        hint = next((hint for _, hint in hints if hint), "")
        raise ModelError(
            f"{source!r:.80} is not a model{hint}: give a name from `legato voices search`, or a "
            f"path or hub id of {titles()}"
        )
    # The config comes first, so that a wrong repository costs no download of weights.
    config = read_json(fetch_folder(source, ["config.json"]) / "config.json")
    if found := _first_to_find(source, config):
        return found
    kind = str(config.get("model_type"))
    raise ModelError(f"{source} is a {kind!r:.80} model, which is none of {titles()}")


def _first_to_find(source: str, config: Config) -> tuple[Family[Any], Any] | None:
    answers = ask_each(lambda family: family.find(source, config))
    return next(((families()[name], files) for name, files in answers if files is not None), None)
