"""Reads a checkpoint's tensors, checking every name and shape. No pickles."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import ModelError
from .checkpoints import shards

Shapes: TypeAlias = Mapping[str, Sequence[int]]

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
        for path in shards(folder):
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
