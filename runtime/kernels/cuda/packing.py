"""Lays an op's weights out for the convolution kernel."""

import math

import torch
import torch.nn.functional as F
import triton.language as tl
from torch import Tensor

from ...networks.layers import Floats, LeakyRelu
from ...networks.ops import Op
from ...networks.tensors import on_device
from .triton_conv import Activation, Matrix


def pack_matrix(op: Op, depth: int, width: int, device: torch.device, *, half: bool) -> Matrix:
    """Its channels are padded to ``depth``, and its columns to ``width``."""
    weight = F.pad(_columns(op.weight, op.gated, width, device), (0, 0, 0, depth - op.source.width))
    # Scaled up by a power of two, so that small numbers stay clear of float16's subnormals.
    exponent = math.frexp(float(weight.abs().max()))[1] - 14
    weight = weight * 2.0**-exponent
    high = weight.half()
    low = (weight - high).half()
    # Weights that were stored in 16 bits leave nothing over, which spares a product.
    has_low = not half and bool(low.any())
    planes, plane = (torch.stack([high, low]), high.numel()) if has_low else (high, None)
    bias = _columns(op.bias, op.gated, width, device)
    bias_stride = width if len(bias) > 1 else None
    return Matrix(planes, plane, depth * width, width, 2.0**exponent, bias, bias_stride)


def pack_activation(op: Op, width: int, device: torch.device) -> Activation:
    alpha, gain = [_columns(each, False, width, device) for each in op.snake or ()] or (None, None)
    slope = op.activation.slope if isinstance(op.activation, LeakyRelu) else None
    return Activation(tl.constexpr(op.activation_code), slope, alpha, gain)


def _columns(values: Floats, gated: bool, width: int, device: torch.device) -> Tensor:
    tensor = on_device(values, device)
    if gated:
        tensor = torch.stack(tensor.chunk(2, dim=-1), dim=-1).flatten(-2)
    return F.pad(tensor, (0, width - tensor.shape[-1])).contiguous()
