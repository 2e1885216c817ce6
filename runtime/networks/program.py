"""Lowers a description to a list of one fused operation.

Every op computes ``y = scale * (gate(bias + conv(source)) + addends)`` on time-major data and
stores ``y``, ``activation(y)`` or both, so an activation runs once a value and not once a tap.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .layers import (
    Activation,
    Channels,
    Conv,
    Floats,
    Gate,
    Layer,
    LeakyRelu,
    Lookup,
    Residual,
    Snake,
    Sum,
    Tanh,
    Upsample,
)

MAX_ADDENDS = 2


class Value(NamedTuple):
    """Something stored. Node 0 is the input and node ``n`` is the output of ``ops[n - 1]``."""

    node: int
    activated: bool = False


INPUT = Value(0)


class View(NamedTuple):
    """A run of a value's channels."""

    value: Value
    start: int
    width: int


@dataclass(eq=False)
class Op:
    """Row ``r`` reads the steps ``r + first_tap + k * dilation`` of its source.

    It writes the ``phases`` steps from ``r * phases - shift``. A transposed convolution is thus a
    short convolution on its input's grid, and interleaving its phases is a free reshape.
    """

    source: View
    weight: Floats  # [taps, in, phases * out], twice as wide if gated
    bias: Floats  # [1 or speakers, as wide as the weight]
    first_tap: int
    dilation: int = 1
    phases: int = 1
    shift: int = 0
    gated: bool = False
    addends: list[View] = field(default_factory=list)
    scale: float = 1.0
    activation: Activation | None = None

    @property
    def taps(self) -> int:
        return len(self.weight)

    @property
    def last_tap(self) -> int:
        return self.first_tap + (self.taps - 1) * self.dilation

    @property
    def columns(self) -> int:
        """Numbers stored for each row."""
        return int(self.weight.shape[2]) // (2 if self.gated else 1)

    @property
    def channels(self) -> int:
        return self.columns // self.phases

    @property
    def activation_code(self) -> int:
        """The activation's number in the kernels."""
        return (type(None), LeakyRelu, Snake, Tanh).index(type(self.activation))

    @property
    def snake(self) -> tuple[Floats, Floats] | None:
        """Each column's frequency and gain, if the activation is Snake."""
        if not isinstance(self.activation, Snake):
            return None
        alpha = np.tile(np.asarray(self.activation.alpha, np.float32), self.phases)
        return alpha, np.reciprocal(alpha + np.float32(1e-9))

    @property
    def inputs(self) -> list[View]:
        return [self.source, *self.addends]


class Program:
    """A lowered stack that ends in one channel of samples."""

    def __init__(self, stack: Sequence[Layer]) -> None:
        self.lookup: Lookup | None = None
        self.ops: list[Op] = []
        # By node: steps a frame, and channels a step.
        self.rates = [1]
        if stack and isinstance(stack[0], Lookup):
            self.lookup, stack = stack[0], stack[1:]
            width = self.lookup.tables.shape[2]
        else:
            width = _input_width(stack)
        self.input_width = width
        result = self._lower(stack, View(INPUT, 0, width))
        if self.channels(result.value.node) != 1:
            raise ValueError("a stack must end in one channel of samples")
        self.output = result.value
        self.hop = self.rates[self.output.node]
        self.last_reader = self._find_last_readers()

    @property
    def speakers(self) -> int:
        return max(len(op.bias) for op in self.ops)

    @property
    def flops_per_frame(self) -> int:
        return sum(2 * op.weight.size * self.rates[op.source.value.node] for op in self.ops)

    def with_ops(self, ops: list[Op]) -> "Program":
        """The same nodes, from ops that may read other forms of them."""
        program = copy.copy(self)
        program.ops = ops
        program.last_reader = program._find_last_readers()
        return program

    def without_weights(self) -> "Program":
        """What a back end keeps once it has laid the weights out in its own way."""
        return self.with_ops([replace(op, weight=op.weight[:, :0].copy()) for op in self.ops])

    def channels(self, node: int) -> int:
        return self.ops[node - 1].channels if node else self.input_width

    def nodes(self) -> Iterator[tuple[int, Op]]:
        return enumerate(self.ops, start=1)

    def stored(self, node: int) -> list[Value]:
        """The forms of a node's output that something reads."""
        return [v for v in (Value(node), Value(node, activated=True)) if v in self.last_reader]

    def slots(self) -> dict[Value, int]:
        """Give each value a scratch buffer, reusing those whose last reader has run."""
        slots, count = {INPUT: 0}, 1
        free: list[int] = []
        for node, _ in self.nodes():
            for value in self.stored(node):
                if not free:
                    free.append(count)
                    count += 1
                slots[value] = free.pop()
            free += [slots[value] for value, reader in self.last_reader.items() if reader == node]
        return slots

    def _find_last_readers(self) -> dict[Value, int]:
        readers = {view.value: node for node, op in self.nodes() for view in op.inputs}
        return readers | {self.output: len(self.ops) + 1}

    def _lower(self, layers: Sequence[Layer], x: View) -> View:
        for layer in layers:
            match layer:
                case Conv():
                    x = self._append(lower_conv(layer, x))
                case Upsample():
                    x = self._append(_lower_upsample(layer, x))
                case Snake() | LeakyRelu() | Tanh():
                    x = self._activate(layer, x)
                case Gate():
                    self._open_op(x, "a gate").gated = True
                    x = x._replace(width=x.width // 2)
                case Channels(start, stop):
                    x = View(x.value, x.start + start, stop - start)
                case Residual(body):
                    x = self._sum(Sum([[], body]), x)
                case Sum():
                    x = self._sum(layer, x)
                case Lookup():
                    raise ValueError("a lookup can only be the first layer")
        return x

    def _append(self, op: Op) -> View:
        if op.weight.shape[1] != op.source.width:
            raise ValueError(
                f"layer {len(self.ops)} takes {op.weight.shape[1]} channels "
                f"but is given {op.source.width}"
            )
        self.ops.append(op)
        self.rates.append(self.rates[op.source.value.node] * op.phases)
        return View(Value(len(self.ops)), 0, op.channels)

    def _producer(self, x: View, what: str) -> Op:
        node = x.value.node
        if not node or x.value.activated or x.width != self.channels(node):
            raise ValueError(f"{what} must follow a convolution or a sum")
        return self.ops[node - 1]

    def _open_op(self, x: View, what: str) -> Op:
        """The op behind ``x``, if more can still be folded into it."""
        op = self._producer(x, what)
        if op is not self.ops[-1] or op.phases > 1 or op.scale != 1 or op.activation:
            raise ValueError(f"{what} must directly follow a plain convolution")
        return op

    def _activate(self, activation: Activation, x: View) -> View:
        op = self._producer(x, "an activation")
        if op.activation not in (None, activation):
            raise ValueError("branches that share an input must share its activation")
        op.activation = activation
        return x._replace(value=x.value._replace(activated=True))

    def _sum(self, layer: Sum, x: View) -> View:
        """Each branch's last convolution adds the total so far, so summing costs no pass."""
        views = [b for b in layer.branches if all(isinstance(step, Channels) for step in b)]
        carried = [self._lower(branch, x) for branch in views]
        for branch in layer.branches:
            if branch in views:
                continue
            total = self._lower(branch, x)
            op = self._open_op(total, "the end of a branch")
            op.addends += carried
            shapes = {(v.width, self.rates[v.value.node]) for v in (total, *op.addends)}
            if len(shapes) > 1 or len(op.addends) > MAX_ADDENDS:
                raise ValueError("branches must match in shape, and sums nest two deep at most")
            carried = [total]
        self._open_op(carried[-1], "a sum").scale = layer.scale
        return carried[-1]


def lower_conv(layer: Conv, source: View) -> Op:
    out, _, kernel = layer.weight.shape
    if kernel % 2 == 0:
        raise ValueError(f"a convolution needs an odd kernel, not {kernel}")
    weight = np.asarray(layer.weight, np.float32).T
    first_tap = -layer.dilation * (kernel // 2)
    return Op(source, weight, _bias_rows(layer.bias, out), first_tap, layer.dilation)


def _lower_upsample(layer: Upsample, source: View) -> Op:
    # Before padding is cropped, step ``stride * r + p`` is the sum over j of
    # ``x[r - j] @ weight[..., p + stride * j]``.
    width, out, kernel = layer.weight.shape
    taps = -(-kernel // layer.stride)
    weight = np.asarray(layer.weight, np.float32)
    weight = np.pad(weight, ((0, 0), (0, 0), (0, taps * layer.stride - kernel)))
    weight = weight.reshape(width, out, taps, layer.stride)[:, :, ::-1].transpose(2, 0, 3, 1)
    bias = np.tile(_bias_rows(layer.bias, out), layer.stride)
    op = Op(source, weight.reshape(taps, width, -1), bias, first_tap=1 - taps)
    return replace(op, phases=layer.stride, shift=layer.padding)


def _bias_rows(bias: Floats | None, width: int) -> Floats:
    return np.asarray(np.zeros(width) if bias is None else bias, np.float32).reshape(-1, width)


def _input_width(layers: Sequence[Layer]) -> int:
    match layers:
        case [Conv(weight), *_]:
            return int(weight.shape[1])
        case [Upsample(weight), *_]:
            return len(weight)
    raise ValueError("a stack must begin with a lookup or a convolution")
