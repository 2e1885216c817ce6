"""Questions about an ONNX graph's structure. Exports differ in names and order, not in shape."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor

from ...errors import ModelError

CONVOLUTIONS = ("Conv", "ConvTranspose")
# Operators that an exporter may or may not have folded into a weight.
_FOLDABLE: dict[str, Callable[[Tensor], Tensor]] = {
    "Identity": torch.clone,
    "Neg": torch.neg,
    "Exp": torch.exp,
}


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]


class Graph:
    """``nodes`` is in an order that they can run in."""

    def __init__(self, path: Path) -> None:
        try:
            graph = onnx.load(path).graph
        except DecodeError as error:
            raise ModelError(f"{path} is truncated or not ONNX: download it again") from error
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from error
        self._constants = {tensor.name: _array(tensor) for tensor in graph.initializer}
        self.inputs = [value.name for value in graph.input if value.name not in self._constants]
        self.nodes: list[Node] = []
        self._producers: dict[str, Node] = {}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        for proto in graph.node:
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in proto.attribute}
            if proto.op_type == "Constant" and "value" in attributes:
                self._constants[proto.output[0]] = _array(attributes["value"])
                continue
            node = Node(proto.op_type, tuple(proto.input), tuple(proto.output), attributes)
            self.nodes.append(node)
            self._producers.update(dict.fromkeys(node.outputs, node))
            for name in node.inputs:
                self._readers[name].append(node)

    def find(self, *ops: str) -> list[Node]:
        return [node for node in self.nodes if node.op in ops]

    def producer(self, name: str) -> Node:
        return self._producers[name]

    def readers(self, node: Node) -> list[Node]:
        return [r for name in node.outputs for r in self._readers[name] if r.op != "Shape"]

    def weight(self, name: str) -> Tensor | None:
        """The value as float32, if it is a floating-point constant."""
        if (array := self._constants.get(name)) is not None:
            return torch.from_numpy(array.astype(np.float32)) if array.dtype.kind == "f" else None
        node = self._producers.get(name)
        if node and node.op in _FOLDABLE and (tensor := self.weight(node.inputs[0])) is not None:
            return _FOLDABLE[node.op](tensor)
        return None

    def weights(self, node: Node) -> list[Tensor]:
        return [tensor for name in node.inputs if (tensor := self.weight(name)) is not None]

    def before(self, last: Node) -> set[Node]:
        """The node and all whose data it depends on. Depending on a shape does not count."""
        found, needed = set(), set(last.outputs)
        for node in reversed(self.nodes):
            if node.op != "Shape" and needed.intersection(node.outputs):
                found.add(node)
                needed.update(node.inputs)
        return found

    def after(self, name: str) -> set[Node]:
        """All the nodes that depend on a value, through its data or its shape."""
        found, reached = set(), {name}
        for node in self.nodes:
            if reached.intersection(node.inputs):
                found.add(node)
                reached.update(node.outputs)
        return found

    def sources(self, name: str) -> Iterator[Node | Tensor]:
        """The nearest convolutions and weights behind a value, first operands first."""
        pending, seen = [name], set()
        while pending:
            name = pending.pop()
            if name in seen:
                continue
            seen.add(name)
            node = self._producers.get(name)
            if (tensor := self.weight(name)) is not None:
                yield tensor
            elif node and node.op in CONVOLUTIONS:
                yield node
            elif node and node.op != "Shape":
                pending += reversed(node.inputs)

    def source_convolutions(self, node: Node) -> list[Node]:
        return [source for source in self.sources(node.inputs[0]) if isinstance(source, Node)]


def _array(tensor: onnx.TensorProto) -> np.ndarray[Any, Any]:
    return onnx.numpy_helper.to_array(tensor)
