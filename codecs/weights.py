"""Finds checkpoints and reads their tensors, checking every name and shape. No pickles."""

import json
import math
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

_HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/(?P<name>\w[\w.-]*))(@(?P<revision>\w[\w./-]*))?")
_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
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

    def count(self) -> int:
        """The values in all these tensors."""
        names = (n.removeprefix(self._prefix) for n in self._files if n.startswith(self._prefix))
        return sum(math.prod(self.shape(name)) for name in names)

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
    index, single = folder / _INDEX, folder / _SINGLE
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


def fetch_folder(source: str | Path, files: Sequence[str]) -> Path:
    """A local folder as it is, or those of ``files`` that a hub repository has, downloaded once."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        return folder
    if not (hub := _hub_id(source)):
        raise ModelError(
            f"{source} is neither a folder nor a hub id such as owner/name or owner/name@revision"
        )
    with downloading(hub[0]):
        return Path(
            huggingface_hub.snapshot_download(
                hub["repository"], revision=hub["revision"], allow_patterns=list(files)
            )
        )


def fetch_checkpoint(source: str | Path, subfolder: str = "") -> Path:
    """The folder with a checkpoint's config, tokenizer and weights, which need not exist.

    Only what is read is downloaded: a repository may hold its weights both whole and in shards.
    """

    def fetch(names: Sequence[str]) -> Path:
        return fetch_folder(source, [Path(subfolder, n).as_posix() for n in names]) / subfolder

    names = ["config.json", "tokenizer.json", _SINGLE, _INDEX]
    folder = fetch(names)
    if (folder / _INDEX).exists() and not (folder / _SINGLE).exists():
        return fetch([*names, *(shard.name for shard in _shards(folder))])
    return folder


def checkpoint_name(source: str) -> str:
    """The last part of a folder's path, or of a hub id less its revision."""
    folder, hub = Path(source).expanduser(), _hub_id(source)
    return hub["name"] if hub and not folder.is_dir() else folder.resolve().name


def _hub_id(source: str | Path) -> re.Match[str] | None:
    return _HUB_ID.fullmatch(source) if isinstance(source, str) else None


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
