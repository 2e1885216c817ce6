"""Reads a Piper export by its structure: what feeds what, never what it is called."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...errors import ModelError
from ...runtime.checkpoints.onnx import Node
from ...runtime.networks.layers import Conv, Floats, Layer, LeakyRelu, Residual, Sum, Tanh, Upsample
from ...runtime.networks.sentence import Attention, Norm
from .graph import CONVOLUTIONS, Graph
from .vits import Coupling, EncoderLayer, Separable, SeparableStack, Vits


def read_vits(path: Path) -> Vits:
    try:
        return _VitsReader(Graph(path)).read()
    except (ValueError, LookupError) as error:
        raise ModelError(
            f"{path} is not a Piper VITS voice with float weights, or is truncated ({error})"
        ) from error


class _VitsReader:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # The inputs are phonemes, their count, three scales and, if there is a choice, a speaker.
        self._from_text = graph.after(graph.inputs[0]) | graph.after(graph.inputs[1])
        self._convs = [node for node in graph.find(*CONVOLUTIONS) if node in self._from_text]
        self._norms = self._find_norms()
        self._speakers = self._table(graph.inputs[3]) if len(graph.inputs) > 3 else None

    def read(self) -> Vits:
        graph = self._graph
        # Rounding the durations up divides the work on phonemes from the work on frames.
        (rounding,) = graph.find("Ceil")
        for_durations, on_frames = graph.before(rounding), graph.after(rounding.outputs[0])
        (prior,) = [n for n in self._convs if n not in for_durations and n not in on_frames]
        for_prior = graph.before(prior)
        encoder = [n for n in self._convs if n in for_prior and n is not prior]
        context, *flows = self._stacks([n for n in self._convs if n in for_durations - for_prior])
        frames = [n for n in self._convs if n in on_frames]
        start = [n.op for n in frames].index("ConvTranspose") - 1
        shift, scale = self._duration_affine()
        return Vits(
            embedding=self._table(graph.inputs[0]),
            encoder=[self._encoder_layer(encoder[n : n + 6]) for n in range(0, len(encoder), 6)],
            prior=self._conv(prior),
            duration_context=context,
            duration_flows=flows,
            duration_shift=shift,
            duration_scale=scale,
            couplings=self._couplings(frames[:start]),
            vocoder_input=self._conv_for_speakers(frames[start]),
            vocoder=self._vocoder(frames[start + 1 :]),
            speakers=1 if self._speakers is None else len(self._speakers),
        )

    def _table(self, indices: str) -> Floats:
        (gather,) = [node for node in self._graph.find("Gather") if node.inputs[1] == indices]
        (table,) = self._graph.weights(gather)
        return table

    def _affine(self, node: Node) -> tuple[Floats, Floats | None]:
        weight, *bias = self._graph.weights(node)
        return weight, bias[0] if bias else None

    def _conv(self, node: Node) -> Conv:
        return Conv(*self._affine(node), node.attributes.get("dilations", [1])[0])

    def _conv_for_speakers(self, node: Node, part: int = 0) -> Conv:
        """A speaker only ever adds a constant, so each speaker gets a row of biases."""
        conv = self._conv(node)
        if self._speakers is None:
            return conv
        (add,) = self._graph.readers(node)
        (added,) = set(add.inputs) - set(node.outputs)
        (source,) = [s for s in self._graph.sources(added) if isinstance(s, Node)]
        weight, bias = self._affine(source)
        own = slice(part * len(conv.weight), (part + 1) * len(conv.weight))
        # In doubles, so that no library's order of summing shows.
        product = self._speakers.astype(np.float64) @ weight[own, :, 0].T
        rows = (product if bias is None else product + bias[own]).astype(np.float32)
        return replace(conv, bias=rows if conv.bias is None else rows + conv.bias)

    def _find_norms(self) -> dict[Node, Norm]:
        """Each layer norm, by the convolution that last ran before it."""
        graph, order, norms = self._graph, {n: at for at, n in enumerate(self._convs)}, {}
        for node in graph.find("Mul", "LayerNormalization"):
            weights = graph.weights(node)
            if weights and weights[0].squeeze().ndim == 1 and weights[0].size > 2:
                if node.op == "Mul":
                    weights += graph.weights(graph.readers(node)[0])
                gamma, beta = map(np.squeeze, weights)
                behind = [s for s in graph.sources(node.outputs[0]) if isinstance(s, Node)]
                norms[max(behind, key=lambda conv: order.get(conv, -1))] = Norm(gamma, beta)
        return norms

    def _encoder_layer(self, nodes: list[Node]) -> EncoderLayer:
        merge, expand, contract = nodes[3:]
        query, key, value = map(self._conv, self._graph.source_convolutions(merge))
        sources = self._graph.sources(merge.inputs[0])
        keys, values = [s[0] for s in sources if isinstance(s, np.ndarray) and s.ndim == 3]
        return EncoderLayer(
            query=query,
            key=key,
            value=value,
            attention=Attention(keys, values),
            merge=self._conv(merge),
            attention_norm=self._norms[merge],
            expand=self._conv(expand),
            contract=self._conv(contract),
            final_norm=self._norms[contract],
        )

    def _stacks(self, nodes: list[Node]) -> list[SeparableStack]:
        """The duration predictor's context stack, then its flows, which each read one channel."""
        depthwise = [n for n in nodes if n.attributes.get("group", 1) > 1]
        entries = [n for n in nodes if n not in depthwise and self._affine(n)[0].shape[1] == 1]
        first, *chain = [n for n in nodes if n not in entries]
        stacks = []
        for entry in [self._conv_for_speakers(first), *map(self._conv, entries)]:
            units = []
            while chain[0] in depthwise:
                spread, mix, *chain = chain
                before = replace(self._norms[spread], depthwise=self._conv(spread), gelu=True)
                units.append(
                    Separable(before, self._conv(mix), replace(self._norms[mix], gelu=True))
                )
            stacks.append(SeparableStack(entry, units, self._conv(chain.pop(0))))
        if chain:
            raise ValueError("its duration predictor is not the stochastic one")
        return stacks

    def _duration_affine(self) -> tuple[float, float]:
        """The last flow has a shift and a scale for two channels; the first is the duration."""
        graph = self._graph
        (node,) = [n for n in graph.find("Sub") if [w.shape for w in graph.weights(n)] == [(2, 1)]]
        (shift,), (scale,) = graph.weights(node), graph.weights(graph.readers(node)[0])
        return float(shift[0, 0]), float(scale.flat[0])

    def _couplings(self, nodes: list[Node]) -> list[Coupling]:
        couplings = []
        while nodes:
            first, *nodes = nodes
            gates: list[Conv] = []
            mixes = []
            while self._affine(nodes[0])[0].shape[2] > 1:
                gate, mix, *nodes = nodes
                gates.append(self._conv_for_speakers(gate, part=len(gates)))
                mixes.append(self._conv(mix))
            couplings.append(Coupling(self._conv(first), gates, mixes, self._conv(nodes.pop(0))))
        return couplings

    def _vocoder(self, nodes: list[Node]) -> list[Layer]:
        *nodes, last = nodes
        starts = [at for at, node in enumerate(nodes) if node.op == "ConvTranspose"]
        stack: list[Layer] = []
        for start, stop in pairwise([*starts, len(nodes)]):
            node = nodes[start]
            stride, padding = node.attributes["strides"][0], node.attributes["pads"][0]
            stack += [self._activation(node), Upsample(*self._affine(node), stride, padding)]
            stack.append(self._parallel_blocks(node, nodes[start + 1 : stop]))
        return [*stack, self._activation(last), self._conv(last), Tanh()]

    def _parallel_blocks(self, upsample: Node, nodes: list[Node]) -> Sum:
        """A convolution that the block's input reaches along skip paths begins a residual unit."""
        blocks: list[list[list[Layer]]] = []
        block_of: dict[Node, list[list[Layer]]] = {}
        for node in nodes:
            sources = self._graph.source_convolutions(node)
            if sources == [upsample]:
                blocks.append([])
            block = block_of[node] = next(
                (block_of[s] for s in sources if s in block_of), blocks[-1]
            )
            if upsample in sources:
                block.append([])
            block[-1] += [self._activation(node), self._conv(node)]
        return Sum([[Residual(unit) for unit in block] for block in blocks], 1 / len(blocks))

    def _activation(self, conv: Node) -> LeakyRelu:
        node = self._graph.producer(conv.inputs[0])
        if node.op != "LeakyRelu":
            raise ValueError(f"its vocoder uses {node.op} where HiFi-GAN has a leaky ReLU")
        return LeakyRelu(node.attributes.get("alpha", 0.01))
