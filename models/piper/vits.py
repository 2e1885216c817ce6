"""A VITS model's weights, sorted by the part that they play."""

from dataclasses import dataclass

from ...runtime.networks.layers import Conv, Floats, Layer
from ...runtime.networks.sentence import Attention, Norm


@dataclass(frozen=True)
class EncoderLayer:
    query: Conv
    key: Conv
    value: Conv
    attention: Attention
    merge: Conv
    attention_norm: Norm
    expand: Conv
    contract: Conv
    final_norm: Norm


@dataclass(frozen=True)
class Separable:
    """One residual unit of a dilated, depth-separable stack."""

    spread: Norm  # with its depthwise convolution
    mix: Conv
    norm: Norm


@dataclass(frozen=True)
class SeparableStack:
    first: Conv
    units: list[Separable]
    last: Conv


@dataclass(frozen=True)
class Coupling:
    """Half of the channels shift the other half, by way of a WaveNet."""

    first: Conv
    gates: list[Conv]
    mixes: list[Conv]  # residual channels, then skip channels; the last has only the skip
    last: Conv


@dataclass(frozen=True)
class Vits:
    """Flows are listed in the order they run at inference. Speakers are folded into biases."""

    embedding: Floats
    encoder: list[EncoderLayer]
    prior: Conv
    duration_context: SeparableStack
    duration_flows: list[SeparableStack]
    duration_shift: float
    duration_scale: float
    couplings: list[Coupling]
    vocoder_input: Conv
    vocoder: list[Layer]
    speakers: int
