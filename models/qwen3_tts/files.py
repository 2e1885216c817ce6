"""Finds a checkpoint's files, on the hub or in a folder that is laid out the same way."""

from pathlib import Path
from typing import NamedTuple

from ...runtime.checkpoints.files import checkpoint_name, fetch_checkpoint

NAME, REPOSITORY = "qwen3-tts", "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
DEFAULT_PRESET = "ryan"
_CODEC_FOLDER, _CODEC_REPOSITORY = "speech_tokenizer", "Qwen/Qwen3-TTS-Tokenizer-12Hz"
_BESIDE_THE_WEIGHTS = "generation_config.json", "tokenizer_config.json", "vocab.json", "merges.txt"


class Files(NamedTuple):
    name: str
    folder: Path
    codec: Path


def hub_id(source: str) -> str:
    """``qwen3-tts`` is short for the repository, unless it names a checkpoint's folder."""
    name, at, revision = source.partition("@")
    is_short = name.lower() == NAME and not Path(source, "config.json").exists()
    return REPOSITORY + at + revision if is_short else source


def locate(source: str) -> Files:
    """Download what is missing."""
    found = hub_id(source)
    folder = fetch_checkpoint(found, beside=_BESIDE_THE_WEIGHTS)
    return Files(
        checkpoint_name(source) if found == source else NAME, folder, _codec(found, folder)
    )


def _codec(source: str, folder: Path) -> Path:
    """Fine-tunes often leave the codec out, and people keep one copy beside their checkpoints."""
    shared = folder.absolute().parent / checkpoint_name(_CODEC_REPOSITORY)
    for codec in (fetch_checkpoint(source, _CODEC_FOLDER), shared):
        if (codec / "config.json").exists():
            return codec
    return fetch_checkpoint(_CODEC_REPOSITORY)
