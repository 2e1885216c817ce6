"""A convolutional stack, described as data.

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
    """An odd-kernel convolution, zero-padded to keep its length."""

    weight: Floats  # [out, in, kernel]
    bias: Floats | None = None  # [out], or [speakers, out]
    dilation: int = 1


@dataclass(frozen=True, eq=False)
class Upsample:
    """A transposed convolution whose output is exactly ``stride`` times as long as its input."""

    weight: Floats  # [in, out, kernel]
    bias: Floats | None
    stride: int
    padding: int


@dataclass(frozen=True, eq=False)
class Snake:
    """``x + sin²(αx) / (α + 1e-9)``."""

    alpha: Floats  # [channels]


@dataclass(frozen=True)
class LeakyRelu:
    slope: float


@dataclass(frozen=True)
class Tanh:
    pass


@dataclass(frozen=True)
class Gate:
    """WaveNet's gate: tanh of the first half of the channels times sigmoid of the second."""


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


Activation: TypeAlias = Snake | LeakyRelu | Tanh
Layer: TypeAlias = Lookup | Conv | Upsample | Activation | Gate | Channels | Residual | Sum
