"""Reads the nodes and the floating-point tensors of an ONNX file.

The ``onnx`` package takes longer to import than a voice takes to speak, and holds a file twice
over. Here only the graph is parsed, and a tensor's numbers are read when they are asked for.
Fields are numbered as in onnx.proto.
"""

import mmap
import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...errors import ModelError

FLOAT, UINT8, INT8, FLOAT16, DOUBLE = 1, 2, 3, 10, 11
_FLOATING = {FLOAT: "<f4", FLOAT16: "<f2", DOUBLE: "<f8"}

_GRAPH = 7
_NODES, _INITIALIZERS, _INPUTS = 1, 5, 11
_NODE_INPUTS, _NODE_OUTPUTS, _NODE_NAME, _NODE_OP, _NODE_ATTRIBUTES = 1, 2, 3, 4, 5
_NAME, _ATTRIBUTE_FLOAT, _ATTRIBUTE_INT, _ATTRIBUTE_TENSOR, _ATTRIBUTE_INTS = 1, 2, 3, 5, 8
_SHAPE, _TYPE, _TENSOR_NAME = 1, 2, 8
# Raw bytes, or packed floats or doubles, which are the same bytes.
_DATA = 9, 4, 10

_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
# By field number: a number for each varint, and for anything else its place in the file.
_Message: TypeAlias = dict[int, list[Any]]


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # Those that are a number, a list of integers or a ``Stored``.
    attributes: dict[str, Any]


class Stored(NamedTuple):
    """A tensor that has not been read yet."""

    type: int
    shape: tuple[int, ...]
    place: slice

    @property
    def is_floating(self) -> bool:
        return self.type in _FLOATING


class OnnxFile:
    """``nodes`` is in an order that they can run in."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                parser = _Parser(data)
                (place,) = parser.message(slice(0, len(data)))[_GRAPH]
                graph = parser.message(place)
                self.nodes = [parser.node(each) for each in graph[_NODES]]
                self.tensors = dict(map(parser.tensor, graph[_INITIALIZERS]))
                names = [parser.text(parser.message(each)[_NAME]) for each in graph[_INPUTS]]
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
            raise ModelError(f"{path} is truncated or not ONNX: download it again") from error
        self.inputs = [name for name in names if name not in self.tensors]

    def read(self, tensor: Stored) -> NDArray[np.float32]:
        """Raises ValueError if the file does not hold as many numbers as its shape asks for."""
        data = np.fromfile(
            self.path, np.uint8, tensor.place.stop - tensor.place.start, offset=tensor.place.start
        )
        values = data.view(_FLOATING[tensor.type]).reshape(tensor.shape)
        return values.astype(np.float32, copy=False)


class _Parser:
    """Protocol Buffers' wire format."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data

    def node(self, place: slice) -> Node:
        fields = self.message(place)
        inputs, outputs = (
            tuple(self._bytes(name).decode() for name in fields[number])
            for number in (_NODE_INPUTS, _NODE_OUTPUTS)
        )
        name, op = self.text(fields[_NODE_NAME]), self.text(fields[_NODE_OP])
        return Node(name, op, inputs, outputs, dict(map(self._attribute, fields[_NODE_ATTRIBUTES])))

    def tensor(self, place: slice) -> tuple[str, Stored]:
        fields = self.message(place)
        data = next((fields[number][0] for number in _DATA if number in fields), slice(0, 0))
        stored = Stored(fields[_TYPE][0], tuple(self._integers(fields[_SHAPE])), data)
        return self.text(fields[_TENSOR_NAME]), stored

    def text(self, places: list[slice]) -> str:
        return self._data[places[-1]].decode() if places else ""

    def message(self, place: slice) -> _Message:
        fields: _Message = defaultdict(list)
        at, end = place.start, place.stop
        while at < end:
            key, at = self._varint(at)
            number, kind = divmod(key, 8)
            value, at = self._varint(at) if kind in (_VARINT, _SIZED) else (_FIXED_BYTES[kind], at)
            if kind == _VARINT:
                fields[number].append(value)
            else:
                fields[number].append(slice(at, at := at + value))
        if at > end:
            raise ValueError("a field runs past the end of its message")
        return fields

    def _attribute(self, place: slice) -> tuple[str, Any]:
        fields = self.message(place)
        name = self.text(fields[_NAME])
        if _ATTRIBUTE_FLOAT in fields:
            return name, struct.unpack("<f", self._bytes(fields[_ATTRIBUTE_FLOAT][0]))[0]
        if _ATTRIBUTE_INT in fields:
            return name, self._integers(fields[_ATTRIBUTE_INT])[0]
        if _ATTRIBUTE_TENSOR in fields:
            return name, self.tensor(fields[_ATTRIBUTE_TENSOR][0])[1]
        return name, self._integers(fields[_ATTRIBUTE_INTS])

    def _bytes(self, place: slice) -> bytes:
        return self._data[place]

    def _integers(self, items: list[int | slice]) -> list[int]:
        """A writer may give them one by one, or packed together."""
        numbers = []
        for item in items:
            if isinstance(item, int):
                numbers.append(item)
                continue
            at = item.start
            while at < item.stop:
                number, at = self._varint(at)
                numbers.append(number)
        return [n - (n >> 63 << 64) for n in numbers]

    def _varint(self, start: int) -> tuple[int, int]:
        """Its value, and where it ends."""
        if (value := self._data[start]) < 0x80:
            return value, start + 1
        value = 0
        for n, byte in enumerate(self._data[start : start + 10]):
            value |= (byte & 0x7F) << 7 * n
            if byte < 0x80:
                return value, start + n + 1
        raise ValueError("a number has no end")
