"""Reads a checkpoint's tensors, checking every name and shape."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ...errors import ModelError
from .files import shards

Shapes: TypeAlias = Mapping[str, Sequence[int]]

_MOST_LISTED = 12
_VALUES_HASHED = 1024
# Torch's two namings of a norm and its direction.
_WEIGHT_NORMS = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)


class Entry(NamedTuple):
    """A tensor that has not been read, or computed, yet."""

    shape: tuple[int, ...]
    read: Callable[[], Tensor]

    @classmethod
    def of(cls, tensor: Tensor) -> "Entry":
        return cls(tuple(tensor.shape), lambda: tensor)


class Weights:
    """Named tensors, read only when asked for."""

    def __init__(self, entries: Mapping[str, Entry], source: str, prefix: str = "") -> None:
        self._entries = entries
        self._prefix = prefix
        self.source = source

    @classmethod
    def open(cls, folder: Path) -> "Weights":
        """The tensors of a folder of safetensors files."""
        entries = {}
        for path in shards(folder):
            try:
                file: Any = safe_open(path, framework="pt")
            except (SafetensorError, OSError) as error:
                raise ModelError(
                    f"{path} is missing, truncated or damaged ({error}): download it again"
                ) from error
            for name in file.keys():  # noqa: SIM118
                shape = tuple(file.get_slice(name).get_shape())
                entries[name] = Entry(shape, partial(file.get_tensor, name))
        return cls(entries, str(folder))

    def under(self, prefix: str) -> "Weights":
        """The tensors whose names begin with ``prefix``, named without it."""
        return Weights(self._entries, self.source, self._prefix + prefix)

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._entries

    def __iter__(self) -> Iterator[str]:
        return (n.removeprefix(self._prefix) for n in self._entries if n.startswith(self._prefix))

    def __getitem__(self, name: str) -> Tensor:
        """The tensor on the CPU, in the type it was stored in. Do not change it in place."""
        return self.entry(name).read()

    def entry(self, name: str) -> Entry:
        if name not in self:
            raise self._mismatch(f"{self._prefix}{name} is missing")
        return self._entries[self._prefix + name]

    def shape(self, name: str) -> tuple[int, ...]:
        return self.entry(name).shape

    def count(self) -> int:
        """The values in all these tensors."""
        return sum(math.prod(self.shape(name)) for name in self)

    def depth(self, pattern: str) -> int:
        """How many numbers from 0 on make ``pattern``, such as ``layers.{}.bias``, a name."""
        return next(n for n in itertools.count() if pattern.format(n) not in self)

    def folded(self) -> "Weights":
        """The same with weight norm applied: a norm and a direction become a float32 ``weight``."""
        entries = {name: self.entry(name) for name in self}
        for name, (norm, direction) in itertools.product(self, _WEIGHT_NORMS):
            if name.endswith(norm):
                stem = name.removesuffix(norm)
                pair = self.entry(name), self.entry(stem + direction)
                del entries[name], entries[stem + direction]
                entries[f"{stem}weight"] = Entry(pair[1].shape, partial(_fold, *pair))
        return Weights(entries, self.source)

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

    def _mismatch(self, problems: str) -> ModelError:
        return ModelError(f"{self.source} does not hold the expected model: {problems}")


def fingerprint(tensors: Iterable[Tensor]) -> str:
    """Hashes the start of each tensor: any training changes that, and the rest is large."""
    starts = torch.cat([tensor.flatten()[:_VALUES_HASHED].float() for tensor in tensors])
    return hashlib.sha256(starts.cpu().numpy().tobytes()).hexdigest()[:16]


def _fold(norm: Entry, direction: Entry) -> Tensor:
    weight = direction.read().float()
    across = [axis for axis, size in enumerate(norm.shape) if size == 1]
    length: Tensor = torch.linalg.vector_norm(weight, dim=across, keepdim=True)
    return weight * (norm.read().float() / length)
