"""Matrices in 8 bits with a scale for each row, and their product in plain torch.

Weights and activations take the same form: a row is one output's weights, or one token.
"""

import math
from functools import cache
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from .products import has_exact_product, product

LARGEST = {torch.int8: 127.0, torch.float8_e4m3fn: 448.0}
# A row of zeros has this scale, in place of one that could not be divided by.
LEAST_SCALE = 1e-30
# Every 8-bit kernel reads a row in pieces of at least this many.
WIDTH_MULTIPLE = 16

_WIDEST_SPREAD = 64
_WIDENED_AT_ONCE = 1 << 21


class Quantized(NamedTuple):
    values: Tensor  # [rows, width], int8 or fp8
    scales: Tensor  # [rows], float32


Matrix: TypeAlias = Tensor | Quantized


def spread(width: int, dtype: torch.dtype) -> int:
    """How many neighbours of a row are mixed before they are rounded.

    A language model has a few channels far larger than the rest, which would leave those only a
    step or two of int8. A Hadamard matrix spreads them out, and cancels in a product because both
    sides are turned alike. fp8 has the range without it.
    """
    return math.gcd(width, _WIDEST_SPREAD) if dtype == torch.int8 else 1


@cache
def hadamard(size: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Ones and minus ones, which any type holds exactly. Its square is ``size`` times identity."""
    signs = torch.ones(1, 1)
    while len(signs) < size:
        signs = torch.kron(signs, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return signs.to(device, dtype)


def round_rows(x: Tensor, dtype: torch.dtype) -> Quantized:
    """Scale each float32 row to the type's range."""
    scales = (x.abs().amax(1) / LARGEST[dtype]).clamp(min=LEAST_SCALE)
    x = x / scales[:, None]
    return Quantized((x if dtype.is_floating_point else x.round()).to(dtype), scales)


def quantize(x: Tensor, dtype: torch.dtype) -> Quantized:
    """Make one side of a product."""
    x = x.float()
    if (size := spread(x.shape[1], dtype)) > 1:
        mixed = product(x.reshape(-1, size), hadamard(size, x.device, x.dtype))
        x = mixed.view(x.shape) * size**-0.5
    return round_rows(x, dtype)


def multiply(x: Quantized, weight: Quantized) -> Tensor:
    """Return float32 [tokens, outputs]."""
    return _unscaled_product(x.values, weight.values) * x.scales[:, None] * weight.scales


def _unscaled_product(x: Tensor, weight: Tensor) -> Tensor:
    # Without those instructions, torch's integer product is a plain loop.
    if x.is_cpu and x.dtype == torch.int8 and torch.cpu._is_vnni_supported():
        return torch._int_mm(x, weight.T)
    wide = x.to(torch.float32 if x.is_cpu else torch.bfloat16)
    if has_exact_product(weight):
        return product(wide, weight)
    parts = torch.split(weight, max(_WIDENED_AT_ONCE // weight.shape[1], 1))
    return torch.cat([product(wide, part) for part in parts], dim=1)
