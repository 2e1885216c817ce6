"""Finds a Piper voice's two files, on disk or on the hub."""

import re
from pathlib import Path

import huggingface_hub

from ...codecs.checkpoints import downloading
from ...errors import ModelError

REPOSITORY = "rhasspy/piper-voices"

_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]{2,3})_[A-Z]{2})-(?P<name>\w+)-(?P<quality>\w+)")


def locate(source: str) -> Path | None:
    """The ``.onnx`` file that ``source`` means, or None if it is not a Piper voice."""
    path = Path(source).expanduser()
    if path.is_dir():
        voices = [file for file in path.glob("*.onnx") if config_path(file).exists()]
        return voices[0] if len(voices) == 1 else None
    if source.endswith((".onnx", ".onnx.json")):
        path = path.with_name(path.name.removesuffix(".json"))
        if not path.is_file():
            raise ModelError(f"the voice file {path} does not exist")
        return path
    voice, _, revision = source.partition("@")
    if name := _NAME.fullmatch(voice):
        stem = "/".join([*name.group("language", "locale", "name", "quality"), voice])
        _fetch(f"{stem}.onnx.json", source, revision or None)
        return _fetch(f"{stem}.onnx", source, revision or None)
    if "/" not in source:
        raise ModelError(
            f"{source!r} is not a model: give a Piper voice name such as en_US-ljspeech-medium, "
            "an .onnx path, a hub id or a checkpoint folder"
        )
    return None


def config_path(voice: Path) -> Path:
    return voice.with_name(f"{voice.name}.json")


def _fetch(file: str, voice: str, revision: str | None) -> Path:
    # A voice that is already here starts without the network.
    cached = huggingface_hub.try_to_load_from_cache(REPOSITORY, file, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    with downloading(f"the Piper voice {voice}"):
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, file, revision=revision))
