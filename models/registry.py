"""Turns what a user typed after ``--model`` into a loaded model."""

import importlib
from pathlib import Path
from typing import Any

from ..codecs.higgs.codec import SUBFOLDER
from ..errors import ModelError
from ..runtime.checkpoints.files import checkpoint_name, fetch_checkpoint, fetch_folder, read_json
from ..runtime.devices.placement import Placement
from ..runtime.devices.shortage import fitting
from .base import Model
from .gpt_sovits import files as gpt_sovits_files
from .kokoro import files as kokoro_files
from .piper import files as piper_files
from .search import unknown_model

DEFAULT_MODEL = "en_US-ljspeech-medium"

# By config.json's ``model_type``: the module whose ``load(folder, name, placement)`` reads it.
_FAMILIES = {
    "higgs_multimodal_qwen3": ".higgs.v3",
    "higgs_audio_v2": ".higgs.v2",
    "omnivoice": ".omnivoice.model",
}


def load_model(source: str, placement: Placement) -> Model[Any, Any]:
    """Load a model's name, a Piper voice name, an ``.onnx`` path, a hub id or a checkpoint folder.

    A voice name or a hub id may end in ``@REVISION``.
    """
    with fitting(source, placement.device):
        return _load(source, placement)


def _load(source: str, placement: Placement) -> Model[Any, Any]:
    if folder := kokoro_files.folder_of(source):
        return _load_kokoro(str(folder), placement, Path(source).expanduser())
    if pair := gpt_sovits_files.locate(source):
        from .gpt_sovits.model import load

        return load(pair, placement)
    source = kokoro_files.hub_id(source)
    if voice := piper_files.locate(source):
        from .piper.model import PiperModel

        return PiperModel(voice, placement)
    if "/" not in source and not Path(source).expanduser().is_dir():
        raise unknown_model(source)
    # The config comes first, so that a wrong repository costs no download of weights.
    config = read_json(fetch_folder(source, ["config.json"]) / "config.json")
    model_type = str(config.get("model_type"))
    if model_type == kokoro_files.MODEL_TYPE:
        return _load_kokoro(source, placement)
    if "istftnet" in config:
        raise ModelError(
            f"{source} holds Kokoro as a pickle, which is never opened: use --model kokoro"
        )
    if model_type not in _FAMILIES:
        raise ModelError(
            f"{source} is a {model_type!r} model. Legato runs Kokoro, GPT-SoVITS, Piper voices and "
            f"these model types: {', '.join(_FAMILIES)}"
        )
    family = importlib.import_module(_FAMILIES[model_type], __package__)
    folder = fetch_checkpoint(source)
    fetch_checkpoint(source, SUBFOLDER)
    model: Model[Any, Any] = family.load(folder, checkpoint_name(source), placement)
    return model


def _load_kokoro(source: str, placement: Placement, weights: Path | None = None) -> Model[Any, Any]:
    from .kokoro.model import KokoroModel

    is_published = source.partition("@")[0] == kokoro_files.REPOSITORY
    name = kokoro_files.NAME if is_published else checkpoint_name(source)
    return KokoroModel(kokoro_files.locate(source, weights), name, placement)
