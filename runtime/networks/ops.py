"""The fused operations that a description is lowered to, and that the back ends run.

Nearly all of the work is in ``Op`` itself, which computes
``y = scale * (gate(bias + conv(source)) + addends)`` on time-major data. It stores ``y``,
``activation(y)`` or both, so an activation runs once a value and not once a tap. Its subclasses
store only ``y``, and have no gate, addends, scale or activation.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .layers import (
    Activation,
    Clamp,
    Elu,
    Floats,
    Gate,
    Gelu,
    LeakyRelu,
    Snake,
    SwiGlu,
    Tanh,
    TanhGelu,
)

MAX_ADDENDS = 2
# In the order of their numbers in the kernels.
_ACTIVATIONS = type(None), LeakyRelu, Snake, Tanh, Elu, Gelu, TanhGelu, Clamp
_GATES = type(None), Gate, SwiGlu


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
    gate: Gate | SwiGlu | None = None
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
    def lookback(self) -> int:
        """How many earlier rows it depends on by way of what it keeps for itself."""
        return 0

    @property
    def gated(self) -> bool:
        return self.gate is not None

    @property
    def columns(self) -> int:
        """Numbers stored for each row."""
        return int(self.weight.shape[2]) // (2 if self.gated else 1)

    @property
    def channels(self) -> int:
        return self.columns // self.phases

    @property
    def activation_code(self) -> int:
        return _ACTIVATIONS.index(type(self.activation))

    @property
    def gate_code(self) -> int:
        return _GATES.index(type(self.gate))

    @property
    def snake(self) -> tuple[Floats, Floats] | None:
        """Each column's frequency and gain, if the activation is Snake."""
        if not isinstance(self.activation, Snake):
            return None
        alpha, beta = self.activation.alpha, self.activation.beta
        alpha, beta = (
            np.tile(np.asarray(each, np.float32), self.phases)
            for each in (alpha, alpha if beta is None else beta)
        )
        return alpha, np.reciprocal(beta + np.float32(1e-9))

    @property
    def inputs(self) -> list[View]:
        return [self.source, *self.addends]


@dataclass(eq=False)
class DepthwiseOp(Op):
    """Column ``c`` reads only channel ``c % channels``, so the weight is [taps, 1, columns]."""


@dataclass(eq=False, kw_only=True)
class NormOp(Op):
    """Divides each row by its root mean square. Gain and bias are in the next op's weights."""

    epsilon: float
    # Whether the row's mean is subtracted first.
    centres: bool


@dataclass(eq=False, kw_only=True)
class AttentionOp(Op):
    """Its source holds queries, which are scaled already, then keys, then values.

    A row reads only that row of its source. The keys and values of earlier rows are in the stream's
    ring, where this op puts them. Neighbouring channels of a head rotate together.
    """

    heads: int
    window: int
    rotary_base: float

    @property
    def head_width(self) -> int:
        return self.columns // self.heads

    @property
    def lookback(self) -> int:
        return self.window - 1

    @property
    def turns(self) -> NDArray[np.int32]:
        """How far each pair of a head's channels rotates in a step, in 2⁻³² of a turn.

        The product with a position wraps at whole turns, so an angle is as accurate after hours as
        at the start. In float32 it would be 0.03 radians out after an hour at 200 steps a second.
        """
        radians = self.rotary_base ** -(np.arange(0, self.head_width, 2) / self.head_width)
        turns: NDArray[np.int32] = np.round(radians * 2**31 / np.pi).astype(np.int32)
        return turns
