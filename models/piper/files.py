"""Finds a Piper voice's two files, on disk or on the hub."""

import difflib
import re
from pathlib import Path

from ...errors import ModelError, did_you_mean
from ...runtime.checkpoints.cache import Pin
from ...runtime.checkpoints.hub import fetch_part
from .published import REPOSITORY, downloaded, published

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
        pin, files = Pin(REPOSITORY, revision or None, voice), [f"{stem}.onnx.json", f"{stem}.onnx"]
        try:
            return fetch_part(f"the Piper voice {source}", pin, files) / files[-1]
        except ModelError as error:
            raise _not_fetched(voice, error) from error
    return None


def config_path(voice: Path) -> Path:
    return voice.with_name(f"{voice.name}.json")


def nearest(typed: str) -> str:
    """The published voices that a mistyped name may mean, as ``did_you_mean`` words them."""
    return _nearest(typed, _listed() or downloaded())


def _not_fetched(voice: str, error: ModelError) -> ModelError:
    listed = _listed()
    if listed and voice not in listed:
        return ModelError(
            f"there is no Piper voice {voice}{_nearest(voice, listed)}; "
            "`legato voices search` lists them"
        )
    here = downloaded()
    return ModelError(f"{error}. Already downloaded: {', '.join(here)}" if here else str(error))


def _listed() -> list[str]:
    try:
        return [voice.name for voice in published()]
    except ModelError:
        return []


def _nearest(typed: str, names: list[str]) -> str:
    """The speaker's name counts for most, since many voices share a language and a quality."""
    speakers = {name: match["name"].lower() for name in names if (match := _NAME.fullmatch(name))}
    parts = typed.lower().split("-")
    speaker = parts[0] if len(parts) == 1 else parts[-2] if len(parts) > 2 else parts[1]
    for meant in difflib.get_close_matches(speaker, set(speakers.values()), n=1, cutoff=0.75):
        own = [name for name in speakers if speakers[name] == meant]
        return did_you_mean(typed, own) or did_you_mean(meant, own)
    return did_you_mean(typed, names)
