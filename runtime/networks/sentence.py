"""Layers for text encoders, which read a whole sentence at once and so do not stream.

They map time-major float32 arrays to new ones. ``kernels/cpu/sentence.py`` runs them fused, and
``sentence_plain.py`` on plain torch.
"""

from dataclasses import dataclass
from typing import Protocol

from .layers import Conv
from .layers import Floats as Floats


@dataclass(frozen=True, eq=False)
class Norm:
    """Layer normalisation, after a depthwise convolution and before a GELU if those are given."""

    gamma: Floats
    beta: Floats
    depthwise: Conv | None = None  # its weight is [channels, 1, kernel]
    gelu: bool = False


@dataclass(frozen=True, eq=False)
class Attention:
    """Maps scaled queries, keys and values, side by side, to the attended values.

    Every head shares the embeddings of nearby offsets, both [2 * window + 1, head width].
    """

    relative_keys: Floats
    relative_values: Floats


class Function(Protocol):
    def __call__(self, x: Floats, add: Floats | None = None, /) -> Floats:
        """The layer's output, plus ``add`` if given."""


class SentenceLayers(Protocol):
    def conv(self, layer: Conv, *, relu: bool = False) -> Function: ...
    def norm(self, layer: Norm) -> Function: ...
    def attention(self, layer: Attention) -> Function: ...
