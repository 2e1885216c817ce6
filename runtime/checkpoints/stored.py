"""A checkpoint's tensors by name, whichever library holds them. Every name and shape is checked."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from safetensors import SafetensorError, safe_open

from ...errors import ModelError

Shapes: TypeAlias = Mapping[str, Sequence[int]]

_MOST_LISTED = 12


class _Shaped(Protocol):
    @property
    def shape(self) -> Sequence[int]: ...


TensorT = TypeVar("TensorT", bound=_Shaped)


class Entry(NamedTuple, Generic[TensorT]):
    """A tensor that has not been read, or computed, yet."""

    shape: tuple[int, ...]
    read: Callable[[], TensorT]

    @classmethod
    def of(cls, tensor: TensorT) -> "Entry[TensorT]":
        return cls(tuple(tensor.shape), lambda: tensor)


def open_entries(paths: Iterable[Path], framework: Literal["pt", "np"]) -> dict[str, Entry[Any]]:
    """What some safetensors files hold, as torch's tensors or as NumPy's arrays."""
    entries = {}
    for path in paths:
        try:
            file: Any = safe_open(path, framework=framework)
        except (SafetensorError, OSError) as error:
            raise ModelError(
                f"{path} is missing, truncated or damaged ({error}): download it again"
            ) from error
        for name in file.keys():  # noqa: SIM118
            shape = tuple(file.get_slice(name).get_shape())
            entries[name] = Entry(shape, partial(file.get_tensor, name))
    return entries


class Stored(Generic[TensorT]):
    """Named tensors, read only when asked for."""

    def __init__(
        self, entries: Mapping[str, Entry[TensorT]], source: str, prefix: str = ""
    ) -> None:
        self._entries = entries
        self._prefix = prefix
        self.source = source

    def under(self, prefix: str) -> Self:
        """The tensors whose names begin with ``prefix``, named without it."""
        return type(self)(self._entries, self.source, self._prefix + prefix)

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._entries

    def __iter__(self) -> Iterator[str]:
        return (n.removeprefix(self._prefix) for n in self._entries if n.startswith(self._prefix))

    def __getitem__(self, name: str) -> TensorT:
        """The tensor on the CPU, in the type it was stored in. Do not change it in place."""
        return self.entry(name).read()

    def entry(self, name: str) -> Entry[TensorT]:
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

    def _mismatch(self, problems: str) -> ModelError:
        return ModelError(f"{self.source} does not hold the expected model: {problems}")
