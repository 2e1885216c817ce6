"""Reads what ``torch.save`` wrote, and runs none of the code that a pickle can name."""

import io
import re
import threading
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...errors import ModelError
from .weights import Entry, Weights

_ZIP, _LOCAL_HEADER = b"PK", b"\x03\x04"
_PICKLE = b"\x80"  # how files began before torch 1.6
_LFS_POINTER = b"version https://git-lfs"
_REFUSED_GLOBAL = re.compile(r"GLOBAL (\S+)")
_REFUSED_FORMAT = "not in the zipfile format"


class _Inert:
    """Takes the place of an object that only holds settings. Its attributes are kept."""

    def __init__(self, *_: object) -> None:
        pass


# Trainers save their settings beside the weights, as objects of these classes.
_STAND_INS: list[Any] = [
    *((_Inert, f"{module}.HParams") for module in ("utils", "GPT_SoVITS.utils", "__main__")),
    (_Inert, "argparse.Namespace"),
    *(
        (_Inert, f"{module}.{system}Path")
        for module in ("pathlib", "pathlib._local")
        for system in ("Posix", "Windows")
    ),
    *(
        (OrderedDict, f"{module}.AttributeDict")
        for module in (
            "pytorch_lightning.utilities.parsing",
            "lightning_fabric.utilities.data",
            "lightning.fabric.utilities.data",
        )
    ),
]
# Torch keeps one list of allowed classes for the process, and a load that ends takes ours off it.
_ALLOWING = threading.Lock()


class _Untagged(io.FileIO):
    """A zip whose first two bytes were overwritten, read as it was before."""

    def read(self, size: int | None = -1, /) -> bytes:
        start, data = self.tell(), super().read(size)
        lost = _ZIP[start : start + len(data)]
        return lost + data[len(lost) :]

    def readinto(self, buffer: Any, /) -> int:
        start, count = self.tell(), super().readinto(buffer) or 0
        lost = _ZIP[start : start + count]
        memoryview(buffer).cast("B")[: len(lost)] = lost
        return count


def read_head(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error


def read_pickle(path: Path) -> Mapping[str, Any]:
    """The dict in a file. A zip is mapped, unless a tag has taken the place of its ``PK``."""
    head = read_head(path, len(_LFS_POINTER))
    if head == _LFS_POINTER:
        raise ModelError(f"{path} is a Git LFS pointer, not the weights: run `git lfs pull`")
    if head[2:4] != _LOCAL_HEADER and not head.startswith(_PICKLE):
        raise ModelError(f"{path} is not a PyTorch checkpoint: download it again")
    try:
        content = _load(path, head)
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        if refused := _REFUSED_GLOBAL.search(str(error)):
            raise ModelError(
                f"{path} is refused: loading it would run {refused[1]:.80}, and a checkpoint may "
                "hold only tensors and settings. Get a copy from a source that you trust"
            ) from None
        if _REFUSED_FORMAT in str(error):
            raise ModelError(
                f"{path} is in the format from before PyTorch 1.6, which torch {torch.__version__} "
                "no longer opens safely. Load it and save it again with torch 2.13"
            ) from None
        raise ModelError(f"{path} is truncated or damaged: download it again") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} holds no named tensors")
    return content


def setting(settings: object, *keys: str) -> Any:
    """A value in nested dicts or saved objects, or ``None``."""
    for key in keys:
        fields = vars(settings) if isinstance(settings, _Inert) else settings
        settings = fields.get(key) if isinstance(fields, dict) else None
    return settings


def as_weights(tensors: Mapping[str, Any], path: Path) -> Weights:
    # A saved Parameter would have every pass record gradients.
    entries = {str(n): Entry.of(t.detach()) for n, t in tensors.items() if isinstance(t, Tensor)}
    return Weights(entries, str(path))


def open_weights(path: Path) -> Weights:
    """A bare state dict, or a folder that transformers saved in either of its formats."""
    if path.is_dir():
        if (path / "model.safetensors").exists():
            return Weights.open(path)
        path /= "pytorch_model.bin"
    return as_weights(read_pickle(path), path)


def _load(path: Path, head: bytes) -> object:
    # Given a truncated one, torch's reader for Windows damages the heap, at least under Wine.
    if head[2:4] == _LOCAL_HEADER and not zipfile.is_zipfile(path):
        raise zipfile.BadZipFile("it has no end")
    with _ALLOWING, torch.serialization.safe_globals(_STAND_INS), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its advice on a file that it refuses is to trust it.
        if head.startswith((_ZIP, _PICKLE)):
            return torch.load(path, "cpu", weights_only=True, mmap=head.startswith(_ZIP))
        with _Untagged(path) as file:
            return torch.load(file, "cpu", weights_only=True, mmap=False)
