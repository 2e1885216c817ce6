"""Finds Kokoro's files, on the hub or in a folder that is laid out the same way."""

from pathlib import Path
from typing import NamedTuple

from ...errors import ModelError
from ...runtime.checkpoints.files import checkpoint_name, fetch_folder, read_json
from .voices import LANGUAGES

NAME, REPOSITORY = "kokoro", "onnx-community/Kokoro-82M-v1.0-ONNX"
MODEL_TYPE = "style_text_to_speech_2"

_WEIGHTS = "onnx/model.onnx"
_VOICES = f"voices/[{''.join(LANGUAGES)}][fm]_*.bin"


class Files(NamedTuple):
    name: str
    weights: Path
    tokenizer: Path
    voices: list[Path]


def hub_id(source: str) -> str:
    """``kokoro`` is short for the repository, unless it names a folder of models."""
    name, at, revision = source.partition("@")
    is_local = (Path(source) / "config.json").exists() or (Path(source) / _WEIGHTS).exists()
    return REPOSITORY + at + revision if name.lower() == NAME and not is_local else source


def folder_of(source: str) -> Path | None:
    """The folder whose export ``source`` is, if it is the path of one of Kokoro's."""
    path = Path(source).expanduser()
    config = path.absolute().parent.parent / "config.json"
    is_export = path.suffix == ".onnx" and path.is_file() and config.is_file()
    return (
        config.parent if is_export and read_json(config).get("model_type") == MODEL_TYPE else None
    )


def locate(source: str, weights: Path | None = None) -> Files:
    """Download what is missing. ``weights`` takes the place of the usual export."""
    folder = fetch_folder(source, ["config.json", "tokenizer.json", _WEIGHTS, _VOICES])
    weights = weights or folder / _WEIGHTS
    if not weights.exists():
        others = sorted(file.name for file in weights.parent.glob("*.onnx"))
        found = f", only the quantised or renamed {', '.join(others)}" if others else ""
        raise ModelError(
            f"{source} has no {_WEIGHTS}{found}: get the float32 one from {REPOSITORY}"
        )
    if not (voices := sorted(folder.glob(_VOICES))):
        raise ModelError(
            f"{source} has no voice that Legato can speak in: put files such as af_heart.bin, "
            f"from {REPOSITORY}, into {folder / 'voices'}"
        )
    name = NAME if source.partition("@")[0] == REPOSITORY else checkpoint_name(source)
    return Files(name, weights, folder / "tokenizer.json", voices)
