"""A stack of convolutions, with or without attention, described as data.

Weights are NumPy arrays in torch's layouts, so a loader hands them over as they are. Reach, both
streaming decoders and the FLOP count are all derived from this description.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Lookup:
    """Turns a frame of codes into the sum of one row a codebook. Only as the first layer."""

    tables: Floats  # [codebooks, entries, channels]


@dataclass(frozen=True, eq=False)
class Conv:
    """A convolution, zero-padded to keep its length. With one tap it is a linear layer."""

    weight: Floats  # [out, in, kernel], or [out, 1, kernel] if depthwise
    bias: Floats | None = None  # [out], or [speakers, out]
    dilation: int = 1
    # All the padding comes first. Otherwise it is shared evenly, and the kernel must be odd.
    causal: bool = False
    depthwise: bool = False


@dataclass(frozen=True, eq=False)
class Upsample:
    """A transposed convolution whose output is exactly ``stride`` times as long as its input.

    ``padding`` steps are cut from its start, and what is left over from its end. So with no padding
    it is causal.
    """

    weight: Floats  # [in, out, kernel], or [in, 1, kernel] if depthwise
    bias: Floats | None
    stride: int
    padding: int
    depthwise: bool = False


@dataclass(frozen=True, eq=False)
class LayerNorm:
    """Normalises each step's channels. A convolution of one tap must follow."""

    gain: Floats  # [channels]
    bias: Floats  # [channels]
    epsilon: float


@dataclass(frozen=True, eq=False)
class RmsNorm:
    """Divides each step by its root mean square. A convolution of one tap must follow."""

    gain: Floats  # [channels]
    epsilon: float


@dataclass(frozen=True)
class WindowedAttention:
    """Causal attention with rotary positions, over a step and the ``window - 1`` before it.

    It follows the convolution that makes its queries, keys and values, side by side in that order.
    """

    heads: int
    window: int
    rotary_base: float
    # Whether neighbouring channels of a head rotate together, and not its two halves.
    interleaved: bool


@dataclass(frozen=True, eq=False)
class Scale:
    """Multiplies each channel of the convolution before it, as a layer scale does."""

    gain: Floats  # [channels]


@dataclass(frozen=True, eq=False)
class Snake:
    """``x + sin²(αx) / (β + 1e-9)``."""

    alpha: Floats  # [channels]
    beta: Floats | None = None  # α, unless it is given


@dataclass(frozen=True)
class LeakyRelu:
    slope: float


@dataclass(frozen=True)
class Tanh:
    pass


@dataclass(frozen=True)
class Elu:
    pass


@dataclass(frozen=True)
class Gelu:
    pass


@dataclass(frozen=True)
class TanhGelu:
    """GELU as torch computes it with ``approximate="tanh"``."""


@dataclass(frozen=True)
class Clamp:
    """Keeps values between -1 and 1."""


@dataclass(frozen=True)
class Gate:
    """WaveNet's gate: tanh of the first half of the channels times sigmoid of the second."""


@dataclass(frozen=True)
class SwiGlu:
    """SiLU of the first half of the channels times the second half."""


@dataclass(frozen=True)
class Channels:
    """Keeps the channels ``start:stop``."""

    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Residual:
    """Adds its input to what ``body`` makes of it."""

    body: Sequence["Layer"]


@dataclass(frozen=True, eq=False)
class Sum:
    """Gives its input to every branch, adds the results and scales the total."""

    branches: Sequence[Sequence["Layer"]]
    scale: float = 1.0


Activation: TypeAlias = Snake | LeakyRelu | Tanh | Elu | Gelu | TanhGelu | Clamp
Layer: TypeAlias = (
    Lookup | Conv | Upsample | LayerNorm | RmsNorm | WindowedAttention | Scale
    | Activation | Gate | SwiGlu | Channels | Residual | Sum
)  # fmt: skip
