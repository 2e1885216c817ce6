"""Lowers a description to a list of fused operations."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .layers import (
    Activation,
    Channels,
    Conv,
    Floats,
    Gate,
    Layer,
    LayerNorm,
    Lookup,
    Residual,
    RmsNorm,
    Scale,
    Sum,
    SwiGlu,
    Upsample,
    WindowedAttention,
)
from .ops import INPUT, MAX_ADDENDS, AttentionOp, DepthwiseOp, NormOp, Op, Value, View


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
    def attends(self) -> bool:
        return any(isinstance(op, AttentionOp) for op in self.ops)

    @property
    def flops_per_frame(self) -> int:
        return sum(2 * _products(op) * self.rates[op.source.value.node] for op in self.ops)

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
        for layer in _with_norms_folded(layers):
            match layer:
                case Conv():
                    x = self._append(lower_conv(layer, x))
                case Upsample():
                    x = self._append(_lower_upsample(layer, x))
                case LayerNorm() | RmsNorm():
                    kind = {"epsilon": layer.epsilon, "centres": isinstance(layer, LayerNorm)}
                    x = self._append(_weightless(NormOp, x, x.width, kind))
                case WindowedAttention():
                    x = self._attend(layer, x)
                case Scale(gain):
                    op, gain = self._bare_op(x, "a scale"), np.asarray(gain, np.float32)
                    op.weight, op.bias = op.weight * gain, op.bias * gain
                case Gate() | SwiGlu():
                    self._bare_op(x, "a gate").gate = layer
                    x = x._replace(width=x.width // 2)
                case Channels(start, stop):
                    x = View(x.value, x.start + start, stop - start)
                case Residual(body):
                    x = self._sum(Sum([[], body]), x)
                case Sum():
                    x = self._sum(layer, x)
                case Lookup():
                    raise ValueError("a lookup can only be the first layer")
                case _:
                    x = self._activate(layer, x)
        return x

    def _append(self, op: Op) -> View:
        takes = op.channels if isinstance(op, DepthwiseOp) else op.weight.shape[1]
        if takes and takes != op.source.width:
            raise ValueError(
                f"layer {len(self.ops)} takes {takes} channels but is given {op.source.width}"
            )
        self.ops.append(op)
        self.rates.append(self.rates[op.source.value.node] * op.phases)
        return View(Value(len(self.ops)), 0, op.channels)

    def _producer(self, x: View, what: str) -> Op:
        node = x.value.node
        is_whole = node and not x.value.activated and x.width == self.channels(node)
        if not is_whole or type(self.ops[node - 1]) is not Op:
            raise ValueError(f"{what} must follow a convolution that is not depthwise, or a sum")
        return self.ops[node - 1]

    def _open_op(self, x: View, what: str) -> Op:
        """The op behind ``x``, if more can still be folded into it."""
        op = self._producer(x, what)
        if op is not self.ops[-1] or op.phases > 1 or op.scale != 1 or op.activation:
            raise ValueError(f"{what} must directly follow a plain convolution")
        return op

    def _bare_op(self, x: View, what: str) -> Op:
        """The op behind ``x``, if what it gives is still linear in its weights."""
        op = self._open_op(x, what)
        if op.gated or op.addends:
            raise ValueError(f"{what} must directly follow a plain convolution")
        return op

    def _attend(self, layer: WindowedAttention, x: View) -> View:
        """The projection before it is made to scale its queries, and to interleave their pairs."""
        projection, (width, rest) = self._bare_op(x, "attention"), divmod(x.width, 3)
        if rest or width % (2 * layer.heads):
            raise ValueError(f"{x.width} channels are not 3 × {layer.heads} heads of an even width")
        order = np.arange(x.width).reshape(3, layer.heads, -1)
        if not layer.interleaved:
            halves = order[:2].reshape(2, layer.heads, 2, -1)
            order[:2] = halves.swapaxes(2, 3).reshape(2, layer.heads, -1)
        gain = np.repeat(np.array([(layer.heads / width) ** 0.5, 1, 1], np.float32), width)
        projection.weight = projection.weight[..., order.ravel()] * gain
        projection.bias = projection.bias[..., order.ravel()] * gain
        shape = {"heads": layer.heads, "window": layer.window, "rotary_base": layer.rotary_base}
        return self._append(_weightless(AttentionOp, x, width, shape))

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
    if kernel % 2 == 0 and not layer.causal:
        raise ValueError(f"a convolution that is not causal needs an odd kernel, not {kernel}")
    weight = np.asarray(layer.weight, np.float32).T
    first_tap = -layer.dilation * (kernel - 1 if layer.causal else kernel // 2)
    kind = DepthwiseOp if layer.depthwise else Op
    return kind(source, weight, _bias_rows(layer.bias, out), first_tap, layer.dilation)


def _lower_upsample(layer: Upsample, source: View) -> Op:
    # Before padding is cropped, step ``stride * r + p`` is the sum over j of
    # ``x[r - j] @ weight[..., p + stride * j]``.
    weight, kind = np.asarray(layer.weight, np.float32), Op
    if layer.depthwise:
        weight, kind = weight.swapaxes(0, 1), DepthwiseOp
    width, out, kernel = weight.shape
    taps = -(-kernel // layer.stride)
    weight = np.pad(weight, ((0, 0), (0, 0), (0, taps * layer.stride - kernel)))
    weight = weight.reshape(width, out, taps, layer.stride)[:, :, ::-1].transpose(2, 0, 3, 1)
    bias = np.tile(_bias_rows(layer.bias, out), layer.stride)
    op = kind(source, weight.reshape(taps, width, -1), bias, first_tap=1 - taps)
    return replace(op, phases=layer.stride, shift=layer.padding)


def _weightless(kind: type[Op], source: View, width: int, fields: dict[str, Any]) -> Op:
    return kind(source, np.zeros((1, 0, width), np.float32), _bias_rows(None, width), 0, **fields)


def _with_norms_folded(layers: Sequence[Layer]) -> Iterator[Layer]:
    """Moves each norm's gain and bias into the convolution after it."""
    for layer in (rest := iter(layers)):
        yield layer
        if not isinstance(layer, LayerNorm | RmsNorm):
            continue
        conv = next(rest, None)
        if not isinstance(conv, Conv) or conv.weight.shape[1:] != (len(layer.gain), 1):
            raise ValueError("a norm must be followed by a convolution of one tap and of its width")
        weight = np.asarray(conv.weight, np.float32)
        bias = _bias_rows(conv.bias, len(weight))
        if isinstance(layer, LayerNorm):
            shift = np.asarray(layer.bias, np.float32)
            bias = bias + (weight[..., 0] * shift).sum(axis=1, dtype=np.float64)
        yield Conv(weight * np.asarray(layer.gain, np.float32)[:, None], bias)


def _products(op: Op) -> int:
    """Multiplications for each row."""
    return 2 * op.window * op.columns if isinstance(op, AttentionOp) else op.weight.size


def _bias_rows(bias: Floats | None, width: int) -> Floats:
    return np.asarray(np.zeros(width) if bias is None else bias, np.float32).reshape(-1, width)


def _input_width(layers: Sequence[Layer]) -> int:
    match layers:
        case [Conv(weight, depthwise=depthwise), *_]:
            return int(weight.shape[0 if depthwise else 1])
        case [Upsample(weight), *_]:
            return len(weight)
    raise ValueError("a stack must begin with a lookup or a convolution")
