"""Finds checkpoints and reads their tensors, checking every name and shape. No pickles."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import huggingface_hub
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import ModelError

Shapes: TypeAlias = Mapping[str, Sequence[int]]

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MOST_LISTED = 12


class _File(Protocol):
    def keys(self) -> list[str]: ...
    def get_tensor(self, name: str) -> Tensor: ...
    def get_slice(self, name: str) -> Any: ...


class Weights:
    """The tensors of a folder of safetensors files, read only when asked for."""

    def __init__(self, files: Mapping[str, _File], source: str, prefix: str = "") -> None:
        self._files = files
        self._prefix = prefix
        self.source = source

    @classmethod
    def open(cls, folder: Path) -> "Weights":
        files: dict[str, _File] = {}
        for path in _shards(folder):
            try:
                file: _File = safe_open(path, framework="pt")
            except (SafetensorError, OSError) as error:
                raise ModelError(
                    f"{path} is missing, truncated or damaged ({error}): download it again"
                ) from error
            files.update(dict.fromkeys(file.keys(), file))
        return cls(files, str(folder))

    def under(self, prefix: str) -> "Weights":
        """The tensors whose names begin with ``prefix``, named without it."""
        return Weights(self._files, self.source, self._prefix + prefix)

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._files

    def __getitem__(self, name: str) -> Tensor:
        """The tensor on the CPU, in the type it was stored in."""
        return self._file(name).get_tensor(self._prefix + name)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._file(name).get_slice(self._prefix + name).get_shape())

    def check(self, expected: Shapes) -> None:
        """Raise one error that lists what is missing or misshapen. Other tensors are ignored."""
        problems = [
            f"{self._prefix}{name} is {list(self.shape(name))}, expected {list(shape)}"
            if name in self
            else f"{self._prefix}{name} is missing"
            for name, shape in expected.items()
            if name not in self or self.shape(name) != tuple(shape)
        ]
        if len(problems) > _MOST_LISTED:
            problems[_MOST_LISTED:] = [f"and {len(problems) - _MOST_LISTED} more"]
        if problems:
            raise self._mismatch("; ".join(problems))

    def load(
        self,
        expected: Shapes,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> dict[str, Tensor]:
        """Check all the expected tensors, then read them."""
        self.check(expected)
        return {name: self[name].to(device, dtype) for name in expected}

    def _file(self, name: str) -> _File:
        if name not in self:
            raise self._mismatch(f"{self._prefix}{name} is missing")
        return self._files[self._prefix + name]

    def _mismatch(self, problems: str) -> ModelError:
        return ModelError(f"{self.source} does not hold the expected model: {problems}")


def _shards(folder: Path) -> list[Path]:
    index, single = folder / "model.safetensors.index.json", folder / "model.safetensors"
    if single.exists():
        return [single]
    if index.exists():
        names = set(read_json(index).get("weight_map", {}).values())
        return [folder / Path(name).name for name in sorted(names)]
    raise ModelError(
        f"{folder} has no model.safetensors. Pickled weights (.pth, .bin) are never opened: "
        "use the safetensors release"
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise ModelError(f"{path} is truncated or not JSON ({error}): download it again") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} must hold a JSON object")
    return content


def fetch_folder(source: str | Path, patterns: Sequence[str] = ("*.json", "*.safetensors")) -> Path:
    """A local folder as it is, or the matching files of a hub repository, downloaded once."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        return folder
    if not isinstance(source, str) or not _HUB_ID.fullmatch(source):
        raise ModelError(f"{source} is neither a folder nor a hub id such as owner/name")
    with downloading(source):
        return Path(huggingface_hub.snapshot_download(source, allow_patterns=list(patterns)))


@contextmanager
def downloading(what: str) -> Iterator[None]:
    """Report a failed download in one line. The hub client's errors share no base class."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise ModelError(
            f"could not download {what} from the Hugging Face hub: check the name and the "
            f"network, or give a local path ({cause})"
        ) from error
