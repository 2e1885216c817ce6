"""What a back end does for a network that reads a whole segment at once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal, NamedTuple, TypeAlias

from ...devices.cores import kernel_threads
from ...devices.placement import is_cpu
from ..sentence import Floats

# A numpy array or a tensor, whichever the back end works on: [segments, rows, channels].
Array: TypeAlias = Any
Activation: TypeAlias = Literal["none", "leaky_relu", "snake", "gelu"]

# The multiplications that take about ten milliseconds of one core.
CORE_GRAIN = 400e6


@dataclass(frozen=True, eq=False)
class ActivatedConv:
    """An activation and then a convolution. A matrix product is one with a single tap."""

    weight: Floats  # [taps, depth, columns]
    bias: Floats
    first_tap: int = 0  # the step that it reads, from the row that is written
    dilation: int = 1
    growth: int = 0  # rows that the output has beyond the input's
    activation: Activation = "none"
    slope: float = 0.0  # the leaky ReLU's
    alpha: Floats | None = None  # Snake's
    # Its errors would add up or be rounded, as in a pitch or a duration, so it takes no short cut.
    precise: bool = False


class Packed(NamedTuple):
    """A ``ActivatedConv`` as one back end holds it."""

    depth: int
    columns: int
    growth: int
    work: int  # multiplications a row
    own: Any


class Rows(NamedTuple):
    """Segment ``n`` has ``frames[n] * rate + extra`` rows of ``data``. The rest is never read."""

    data: Array
    frames: Array
    rate: int
    extra: int


class Part(NamedTuple):
    """One of so many calls that do a layer between them, in order."""

    number: int
    of: int


class Kernels(ABC):
    """A result depends on its own segment alone, never on the others in a batch or on padding."""

    name: str
    # torch's, or its name if the back end does without torch.
    device: Any
    # Whether sums are in a fixed order, so that threads and parts cannot change a bit.
    exact: bool
    # Whether it takes more than one segment at a time.
    batches = False
    # numpy or torch, for the arithmetic between layers.
    xp: ModuleType

    @property
    def grain(self) -> float:
        """The multiplications that take about ten milliseconds of a CPU."""
        return CORE_GRAIN * kernel_threads() if is_cpu(self.device) else math.inf

    @abstractmethod
    def empty(self, *shape: int) -> Array: ...

    @abstractmethod
    def arange(self, count: int) -> Array: ...

    @abstractmethod
    def constant(self, values: Any) -> Array:
        """A numpy array, on the device."""

    @abstractmethod
    def pack(self, layer: ActivatedConv) -> Packed: ...

    @abstractmethod
    def pack_recurrent(self, weight: Floats) -> Any:
        """Takes an LSTM's [direction, gate (i, f, g, o), output, input]."""

    @abstractmethod
    def convolve(
        self,
        layer: Packed,
        x: Rows,
        affine: Array | None,
        addends: Sequence[Array],
        scale: float,
        y: Array,
        part: Part,
    ) -> None:
        """``y = scale * (layer(x * gains + shifts) + addends)``. ``y`` may be an addend."""

    @abstractmethod
    def fit(self, x: Rows, wanted: Array) -> Array:
        """Instance norm, as the gains and shifts that give ``wanted`` deviations and means.

        Each pair is side by side in one row.
        """

    @abstractmethod
    def normalize(self, x: Rows, affine: Array, epsilon: float) -> Array:
        """Layer norm."""

    @abstractmethod
    def attend(self, x: Rows, head_width: int) -> Array:
        """Self-attention, from scaled queries, keys and values side by side."""

    @abstractmethod
    def recur(self, weight: Any, gates: Rows, cells: Array, y: Array, part: Part) -> None:
        """Both directions of an LSTM, from its input's share of the gates."""
