"""Higgs Audio's record."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ...runtime.checkpoints.files import checkpoint_name
from ..family import Config, Family

# By config.json's ``model_type``: the module that has its ``load`` and its ``memory``.
_VERSIONS = {"higgs_multimodal_qwen3": ".v3", "higgs_audio_v2": ".v2"}


class _Checkpoint(NamedTuple):
    version: ModuleType
    folder: Path
    name: str


def _find(source: str, config: Config) -> _Checkpoint | None:
    if not (version := _VERSIONS.get(str(config.get("model_type")))):
        return None
    from ...codecs.higgs.codec import fetch_with_codec

    folder = fetch_with_codec(source)
    return _Checkpoint(import_module(version, __package__), folder, checkpoint_name(source))


FAMILY = Family[_Checkpoint](
    title="Higgs",
    sources="a hub id or a folder",
    find=_find,
    load=lambda found, placement: found.version.load(found.folder, found.name, placement),
    memory=lambda found, placement: found.version.memory(found.folder, placement),
    clones=True,
    quantizes=True,
)
