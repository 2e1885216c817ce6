"""Questions about an ONNX graph's structure. Exports differ in names and order, not in shape."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ...runtime.checkpoints.onnx import Node, OnnxFile
from ...runtime.networks.layers import Floats

CONVOLUTIONS = ("Conv", "ConvTranspose")
# Operators that an exporter may or may not have folded into a weight.
_FOLDABLE: dict[str, Callable[[Floats], Floats]] = {
    "Identity": np.copy,
    "Neg": np.negative,
    "Exp": lambda x: np.exp(x, dtype=np.float64).astype(np.float32),
}


class Graph:
    """``nodes`` is in an order that they can run in."""

    def __init__(self, path: Path) -> None:
        file = OnnxFile(path)
        self._constants, self._read = dict(file.tensors), file.read
        self.inputs = file.inputs
        self.nodes: list[Node] = []
        self._producers: dict[str, Node] = {}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        for node in file.nodes:
            if node.op == "Constant" and "value" in node.attributes:
                self._constants[node.outputs[0]] = node.attributes["value"]
                continue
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

    def weight(self, name: str) -> Floats | None:
        """The value as float32, if it is a floating-point constant."""
        if stored := self._constants.get(name):
            return self._read(stored) if stored.is_floating else None
        node = self._producers.get(name)
        if node and node.op in _FOLDABLE and (tensor := self.weight(node.inputs[0])) is not None:
            return _FOLDABLE[node.op](tensor)
        return None

    def weights(self, node: Node) -> list[Floats]:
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

    def sources(self, name: str) -> Iterator[Node | Floats]:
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
