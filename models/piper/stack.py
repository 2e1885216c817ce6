"""Describes a voice's flow and vocoder as one convolutional stack.

Inside a coupling the channels are ``[hidden | shifted half | fixed half]``. The projection that
follows the WaveNet is linear, so it folds into the skip weights: each WaveNet layer then adds
straight to the hidden channels and to the shifted half, which is an ordinary residual layer.
Splits and flips become permutations of the next layer's weights.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...runtime.networks.layers import Channels, Conv, Gate, Layer, Residual, Sum
from .vits import Coupling, Vits

_Matrix: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]


def describe(vits: Vits) -> list[Layer]:
    width = vits.vocoder_input.weight.shape[1]
    # `order[c]` is where the latent's channel c lies among the channels that we carry.
    order = np.arange(width)
    stack: list[Layer] = []
    for coupling in vits.couplings:
        fixed, shifted = np.split(order[::-1], 2)
        stack += _coupling(coupling, fixed, shifted)
        order = np.roll(np.arange(width), width // 2)
    first = replace(vits.vocoder_input, weight=vits.vocoder_input.weight[:, order.argsort()])
    return [*stack, first, *vits.vocoder]


def _coupling(coupling: Coupling, fixed: _Indices, shifted: _Indices) -> list[Layer]:
    hidden, half = len(coupling.first.weight), len(fixed)
    project = _matrix(coupling.last)
    pick = np.eye(2 * half + 1)
    entry = [_matrix(coupling.first) @ pick[[*fixed.tolist(), -1]], pick[shifted], pick[fixed]]
    entry[1][:, -1] -= project[:, -1]
    layers: list[Layer] = [_conv(entry)]
    for gate, mix in zip(coupling.gates, coupling.mixes, strict=True):
        residual, skip = _matrix(mix)[:-hidden], _matrix(mix)[-hidden:]
        update = [residual, -project[:, :-1] @ skip, np.zeros((half, skip.shape[1]))]
        body: list[Layer] = [Channels(0, hidden), gate, Gate(), _conv(update)]
        # The last layer has no residual part, and drops the hidden channels.
        latent = Channels(hidden, hidden + 2 * half)
        layers.append(Residual(body) if len(residual) else Sum([[latent], body]))
    return layers


def _matrix(conv: Conv) -> _Matrix:
    """A one-tap convolution as [out, in + 1], with its bias as the last column."""
    bias = np.zeros(len(conv.weight)) if conv.bias is None else conv.bias
    return np.column_stack([conv.weight[:, :, 0], bias]).astype(np.float64)


def _conv(blocks: list[_Matrix]) -> Conv:
    matrix = np.concatenate(blocks).astype(np.float32)
    return Conv(matrix[:, :-1, None], matrix[:, -1])
