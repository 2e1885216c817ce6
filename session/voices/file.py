"""One cloned voice on disk. Every later release must keep reading what this writes.

Version 1 is a safetensors file. Its tensors are ``audio`` (mono float32) and one
``codes/<recipe>`` (int32 [frames, codebooks]) for each way the audio has been encoded. Its
metadata is ``format``, ``version``, and ``voice``: the JSON of an ``About``. ``sha256``
covers that JSON and the tensors. The audio is at 24 kHz.

Version 2, the only one that is written, has the audio at the rate that it was recorded at. It
adds the float32 tensors ``features/<recipe>/<name>``, and the metadata ``features``: a JSON object
of each such recipe's names, oldest recipe first. ``sha256`` covers that too, after ``voice``.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from safetensors import SafetensorError, safe_open

from ...codecs.audio.pcm import Samples
from ...runtime.files import once_free

_FORMAT, _VERSION = "legato-voice", 2
_CODES = "codes/"
_PARTIAL = ".partial"
_NAMES_BY_RECIPE = TypeAdapter(dict[str, list[str]])

Features: TypeAlias = Mapping[str, NDArray[np.float32]]  # by name


class UnreadableVoiceError(Exception):
    """The message says what is wrong with the file and what to do."""


class About(BaseModel):
    """What is known of a voice without reading its tensors."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    transcript: str | None
    sample_rate: int = Field(ge=4_000, le=192_000)
    seconds: float = Field(gt=0, le=3_600)
    rms: float = Field(ge=0, le=1)


@dataclass(frozen=True, slots=True, eq=False)
class VoiceFile:
    description: About
    audio: Samples
    codes: Mapping[str, NDArray[np.int32]]  # by recipe
    # By recipe, oldest first. One that gives only codes is left out.
    features: Mapping[str, Features] = field(default_factory=dict)

    def digest(self, recipe: str) -> str:
        """Names what a model that uses ``recipe`` is prompted with."""
        features = self.features.get(recipe, {})
        tensors = {_feature(recipe, name): array for name, array in features.items()}
        return _digest(self.description.model_dump_json(), {recipe: self.codes[recipe], **tensors})


def read_about(path: Path) -> About:
    with _opened(path) as file:
        return About.model_validate_json(file.metadata()["voice"])


def read(path: Path) -> VoiceFile:
    with _opened(path) as file:
        metadata = file.metadata()
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # Codes out of range would fault a GPU, and with it every stream.
        if _checksum(metadata, tensors) != metadata["sha256"]:
            raise _damaged()
        audio, version = tensors.pop("audio"), int(metadata["version"])
        listed = _NAMES_BY_RECIPE.validate_json(metadata["features"]) if version > 1 else {}
        features = {
            recipe: {name: tensors.pop(_feature(recipe, name)) for name in names}
            for recipe, names in listed.items()
        }
        codes = {name.removeprefix(_CODES): codes for name, codes in tensors.items()}
        about = About.model_validate_json(metadata["voice"])
        voice = VoiceFile(about, audio, codes, features)
        _check_tensors(voice)
        return voice


def write(path: Path, voice: VoiceFile) -> None:
    """Replace ``path`` in one step that survives a crash. The caller locks the folder."""
    tensors: dict[str, NDArray[Any]] = {_CODES + key: codes for key, codes in voice.codes.items()}
    tensors["audio"] = voice.audio
    for recipe, features in voice.features.items():
        tensors.update({_feature(recipe, name): array for name, array in features.items()})
    metadata = {
        "format": _FORMAT,
        "version": str(_VERSION),
        "voice": voice.description.model_dump_json(),
        "features": json.dumps({recipe: list(each) for recipe, each in voice.features.items()}),
    }
    metadata["sha256"] = _checksum(metadata, tensors)
    for abandoned in path.parent.glob(f".*{_PARTIAL}"):
        abandoned.unlink(missing_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{_PARTIAL}")
    try:
        with partial.open("xb") as file:
            file.write(safetensors.numpy.save(tensors, metadata))
            file.flush()
            os.fsync(file.fileno())
        once_free(lambda: partial.replace(path))
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def remove(path: Path) -> None:
    once_free(path.unlink)
    _sync_folder(path.parent)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:  # type: ignore[no-untyped-call, unused-ignore]
            _check_version(file.metadata() or {})
            yield file
    # pydantic raises a ValueError, and numpy any of the last three for a type or shape it lacks.
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise _damaged() from error
    except OSError as error:
        raise UnreadableVoiceError(
            f"it cannot be opened ({error}); check its permissions"
        ) from error


def _check_version(metadata: Mapping[str, str]) -> None:
    if metadata.get("format") != _FORMAT:
        raise UnreadableVoiceError("it is not a Legato voice; move it out of the folder")
    if metadata["version"] not in map(str, range(1, _VERSION + 1)):
        raise UnreadableVoiceError(
            f"it has format version {metadata['version']!r:.20} and this release reads "
            f"up to version {_VERSION}; upgrade Legato"
        )


def _check_tensors(voice: VoiceFile) -> None:
    """A checksum does not show that whatever wrote the file kept to the format."""
    samples = max(round(voice.description.seconds * voice.description.sample_rate), 1)
    if voice.audio.dtype != np.float32 or voice.audio.shape != (samples,):
        raise _damaged()
    for codes in voice.codes.values():
        if codes.dtype != np.int32 or codes.ndim != 2 or not codes.size:
            raise _damaged()
    for recipe, features in voice.features.items():
        sound = all(a.dtype == np.float32 and np.isfinite(a).all() for a in features.values())
        if not sound or recipe not in voice.codes:
            raise _damaged()


def _feature(recipe: str, name: str) -> str:
    return f"features/{recipe}/{name}"


def _damaged() -> UnreadableVoiceError:
    return UnreadableVoiceError("it is damaged; delete the voice and add it again")


def _checksum(metadata: Mapping[str, str], tensors: Mapping[str, NDArray[Any]]) -> str:
    return _digest(metadata["voice"] + metadata.get("features", ""), tensors)


def _digest(description: str, tensors: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {tensor.shape}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # elsewhere a folder cannot be opened
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
