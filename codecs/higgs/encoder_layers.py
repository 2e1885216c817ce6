"""The encoder's networks, as functions of a checkpoint's tensors."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.networks.named import Layers, nearest
from .encoder_config import SEMANTIC_UNITS


def acoustic_frames(samples: int, strides: Sequence[int]) -> int:
    """The length of what ``acoustic`` gives."""
    for stride in strides:
        samples = (samples + stride % 2) // stride
    return samples


def acoustic(layers: Layers, samples: Tensor, strides: Sequence[int]) -> Tensor:
    """DAC's encoder: [samples] to [frames, channels]."""
    x = layers.conv("conv1", samples[None, None])
    for n, stride in enumerate(strides):
        block = layers.under(f"block.{n}")
        for number, dilation in enumerate((1, 3, 9), start=1):
            unit = block.under(f"res_unit{number}")
            branch = unit.conv("conv1", _snake(unit, "snake1", x), dilation)
            x += unit.conv("conv2", _snake(unit, "snake2", branch))
        x = F.conv1d(
            _snake(block, "snake1", x), *block.pair("conv1"), stride, math.ceil(stride / 2)
        )
    return layers.conv("conv2", _snake(layers, "snake1", x))[0].T


def semantic(layers: Layers, features: Tensor) -> Tensor:
    """The convolutions that follow HuBERT: [frames, width] to the same."""
    x = layers.conv("conv", features.T)
    for n in range(SEMANTIC_UNITS):
        block = layers.under(f"conv_blocks.{n}")
        for number in range(SEMANTIC_UNITS):
            unit = block.under(f"res_units.{number}")
            x = x + unit.conv("conv2", F.elu(unit.conv("conv1", F.elu(x))))
        x = block.conv("conv", x)
    return x.T


def quantize(layers: Layers, residual: Tensor, codebooks: int) -> Tensor:
    """Each codebook encodes what those before it left: [frames, width] to [frames, codebooks]."""
    codes = []
    for n in range(codebooks):
        quantizer = layers.under(str(n))
        entries = quantizer["codebook.embed"]
        codes.append(nearest(entries, quantizer.linear("project_in", residual)))
        residual = residual - quantizer.linear("project_out", entries[codes[-1]])
    return torch.stack(codes, dim=1)


def _snake(layers: Layers, name: str, x: Tensor) -> Tensor:
    alpha = layers[f"{name}.alpha"]
    # In place, since at the full rate a long clip's activation is hundreds of megabytes.
    return (alpha * x).sin_().square_().mul_((alpha + 1e-9).reciprocal()).add_(x)
