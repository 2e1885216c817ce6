"""Turns what a user typed after ``--model`` into a loaded model."""

import importlib
from typing import Any

from ..codecs.checkpoints import checkpoint_name, fetch_checkpoint, fetch_folder, read_json
from ..codecs.higgs.codec import SUBFOLDER
from ..codecs.memory import fitting
from ..errors import ModelError
from .base import Model, Placement
from .piper import files as piper_files

DEFAULT_MODEL = "en_US-ljspeech-medium"

# By config.json's ``model_type``: the module whose ``load(folder, name, placement)`` reads it.
_FAMILIES = {
    "higgs_multimodal_qwen3": ".higgs.v3",
    "higgs_audio_v2": ".higgs.v2",
    "omnivoice": ".omnivoice.model",
}


def load_model(source: str, placement: Placement) -> Model[Any, Any]:
    """Load a Piper voice name, an ``.onnx`` path, a hub id or a checkpoint folder.

    A voice name or a hub id may end in ``@REVISION``.
    """
    with fitting(source, placement.device):
        return _load(source, placement)


def _load(source: str, placement: Placement) -> Model[Any, Any]:
    if voice := piper_files.locate(source):
        from .piper.model import PiperModel

        return PiperModel(voice, placement)
    # The config comes first, so that a wrong repository costs no download of weights.
    config = fetch_folder(source, ["config.json"]) / "config.json"
    model_type = str(read_json(config).get("model_type"))
    if model_type not in _FAMILIES:
        raise ModelError(
            f"{source} is a {model_type!r} model. Legato runs Piper voices and these model "
            f"types: {', '.join(_FAMILIES)}"
        )
    family = importlib.import_module(_FAMILIES[model_type], __package__)
    folder = fetch_checkpoint(source)
    fetch_checkpoint(source, SUBFOLDER)
    model: Model[Any, Any] = family.load(folder, checkpoint_name(source), placement)
    return model
