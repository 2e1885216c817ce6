"""Reads the ONNX export's tensors, under the names and in the layouts of the ``kokoro`` package."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...errors import ModelError
from ...runtime.checkpoints.onnx import FLOAT, FLOAT16, INT8, UINT8, Node, OnnxFile
from ...runtime.networks.sentence import Floats

_SHRUNK = INT8, UINT8, FLOAT16
# ONNX's gates are i, o, f, g, and torch's i, f, g, o.
_GATE_ORDER = [0, 2, 3, 1]


class Export:
    """Weight norm is folded. Only what is asked for is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = OnnxFile(path)
        if any(tensor.type in _SHRUNK for tensor in self._file.tensors.values()):
            raise ModelError(
                f"{path} is a quantised or half-precision export. Legato needs the float32 one, "
                "onnx/model.onnx, and is quicker on it"
            )
        self._stored = {name: t for name, t in self._file.tensors.items() if t.type == FLOAT}
        self._readers: dict[str, Callable[[], Floats]] = {}
        try:
            self._name_tensors(self._file.nodes)
        except IndexError as error:
            raise self._damaged("its graph") from error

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

    def _name_tensors(self, nodes: list[Node]) -> None:
        """Weights that the exporter has folded or transposed are nameless, but biases are not."""
        readers, read = self._readers, self._read
        for stored in self._stored:
            if stored.startswith(("encoder.", "decoder.")):
                readers[_own(stored)] = partial(read, stored)
        products = {}
        for node in nodes:
            inputs = node.inputs
            if node.op in ("Conv", "ConvTranspose"):
                name = _own(inputs[2]).removesuffix(".bias") if inputs[2:] else _by_node(node)
                readers[f"{name}.weight"] = partial(read, inputs[1])
            elif node.op == "MatMul" and inputs[1] in self._stored:
                products[node.outputs[0]] = inputs[1]
            elif node.op == "Add" and (product := products.keys() & inputs):
                for bias in self._stored.keys() & inputs:
                    name, weight = _own(bias).removesuffix(".bias"), products[min(product)]
                    readers[f"{name}.weight"] = partial(self._read_transposed, weight)
            elif node.op == "LSTM":
                for direction, suffix in enumerate(("l0", "l0_reverse")):
                    gates = partial(self._read_gates, direction)
                    for half, source in enumerate(("ih", "hh")):
                        name = f"{_by_node(node)}.{{}}_{source}_{suffix}"
                        readers[name.format("weight")] = partial(gates, inputs[1 + half], 0, 1)
                        readers[name.format("bias")] = partial(gates, inputs[3], half, 2)

    def _read(self, stored: str) -> Floats:
        return self._file.read(self._stored[stored])

    def _read_transposed(self, stored: str) -> Floats:
        return self._read(stored).T

    def _read_gates(self, direction: int, stored: str, part: int, parts: int) -> Floats:
        gates = np.split(np.split(self._read(stored)[direction], parts)[part], 4)
        return np.concatenate([gates[n] for n in _GATE_ORDER])


def _own(stored: str) -> str:
    return stored.partition(".")[2]


def _by_node(node: Node) -> str:
    """The module that a node such as ``/encoder/F0.1/conv1x1/Conv`` came from."""
    name = ".".join(node.name.split("/")[2:-1])
    return f"predictor.{name}" if name.startswith(("shared", "F0.", "N.")) else name
