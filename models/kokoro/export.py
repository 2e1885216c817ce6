"""Reads the ONNX export's tensors, under the names and in the layouts of the ``kokoro`` package.

``onnx.load`` would hold the file twice over, which is more than all else that Kokoro needs. So the
graph's nodes and tensors are parsed one by one, and a tensor is read again when it is wanted.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ...errors import ModelError
from ...runtime.networks.sentence import Floats

_GRAPH = onnx.ModelProto.GRAPH_FIELD_NUMBER
_NODE, _TENSOR = onnx.GraphProto.NODE_FIELD_NUMBER, onnx.GraphProto.INITIALIZER_FIELD_NUMBER
_VARINT, _SIZED = 0, 2
_SHRUNK = (onnx.TensorProto.INT8, onnx.TensorProto.UINT8, onnx.TensorProto.FLOAT16)
# ONNX's gates are i, o, f, g, and torch's i, f, g, o.
_GATE_ORDER = [0, 2, 3, 1]


class Export:
    """Weight norm is folded. Only what is asked for is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._places: dict[str, tuple[int, int]] = {}
        self._readers: dict[str, Callable[[], Floats]] = {}
        try:
            with path.open("rb") as file:
                self._name_tensors(self._index(file))
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from error
        except (DecodeError, IndexError) as error:
            raise ModelError(f"{path} is truncated or not ONNX: download it again") from error

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def __getitem__(self, name: str) -> Floats:
        if name not in self._readers:
            raise ModelError(
                f"{self.path} has no {name}, so it is not the export of Kokoro-82M v1.0 that "
                "onnx-community publishes: use that"
            )
        try:
            values = self._readers[name]()
        except (KeyError, ValueError) as error:
            raise self._damaged(name) from error
        if not np.isfinite(values).all():
            raise self._damaged(name)
        return values

    def _damaged(self, name: str) -> ModelError:
        return ModelError(f"{self.path} is damaged at {name}: download it again")

    def _index(self, file: BinaryIO) -> list[onnx.NodeProto]:
        nodes = []
        for number, size in _fields(file, self.path.stat().st_size):
            for kind, length in _fields(file, size) if number == _GRAPH else ():
                if kind == _NODE:
                    nodes.append(onnx.NodeProto.FromString(file.read(length)))
                elif kind == _TENSOR:
                    place = file.tell(), length
                    tensor = onnx.TensorProto.FromString(file.read(length))
                    if tensor.data_type in _SHRUNK:
                        raise ModelError(
                            f"{self.path} is a quantised or half-precision export. Legato needs "
                            "the float32 one, onnx/model.onnx, and is quicker on it"
                        )
                    if tensor.data_type == onnx.TensorProto.FLOAT:
                        self._places[tensor.name] = place
        if not nodes:
            raise DecodeError
        return nodes

    def _name_tensors(self, nodes: list[onnx.NodeProto]) -> None:
        """Weights that the exporter has folded or transposed are nameless, but biases are not."""
        readers, read = self._readers, self._read
        for stored in self._places:
            if stored.startswith(("encoder.", "decoder.")):
                readers[_own(stored)] = partial(read, stored)
        products = {}
        for node in nodes:
            inputs = list(node.input)
            if node.op_type in ("Conv", "ConvTranspose"):
                name = _own(inputs[2]).removesuffix(".bias") if inputs[2:] else _by_node(node)
                readers[f"{name}.weight"] = partial(read, inputs[1])
            elif node.op_type == "MatMul" and inputs[1] in self._places:
                products[node.output[0]] = inputs[1]
            elif node.op_type == "Add" and (product := products.keys() & inputs):
                for bias in self._places.keys() & inputs:
                    name, weight = _own(bias).removesuffix(".bias"), products[min(product)]
                    readers[f"{name}.weight"] = partial(self._read_transposed, weight)
            elif node.op_type == "LSTM":
                for direction, suffix in enumerate(("l0", "l0_reverse")):
                    gates = partial(self._read_gates, direction)
                    for half, source in enumerate(("ih", "hh")):
                        name = f"{_by_node(node)}.{{}}_{source}_{suffix}"
                        readers[name.format("weight")] = partial(gates, inputs[1 + half], 0, 1)
                        readers[name.format("bias")] = partial(gates, inputs[3], half, 2)

    def _read(self, stored: str) -> Floats:
        start, length = self._places[stored]
        with self.path.open("rb") as file:
            file.seek(start)
            return onnx.numpy_helper.to_array(onnx.TensorProto.FromString(file.read(length)))

    def _read_transposed(self, stored: str) -> Floats:
        return self._read(stored).T

    def _read_gates(self, direction: int, stored: str, part: int, parts: int) -> Floats:
        gates = np.split(np.split(self._read(stored)[direction], parts)[part], 4)
        return np.concatenate([gates[n] for n in _GATE_ORDER])


def _own(stored: str) -> str:
    return stored.partition(".")[2]


def _by_node(node: onnx.NodeProto) -> str:
    """The module that a node such as ``/encoder/F0.1/conv1x1/Conv`` came from."""
    name = ".".join(node.name.split("/")[2:-1])
    return f"predictor.{name}" if name.startswith(("shared", "F0.", "N.")) else name


def _fields(file: BinaryIO, size: int) -> Iterator[tuple[int, int]]:
    """The number and length of each sized field of a message, with the file at its first byte."""
    end = file.tell() + size
    while file.tell() < end:
        (number, kind), value = divmod(_varint(file), 8), _varint(file)
        if kind == _VARINT:
            continue
        stop = file.tell() + value
        if kind != _SIZED or stop > end:
            raise DecodeError
        yield number, value
        file.seek(stop)


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = file.read(1) or b"\xff"
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise DecodeError
