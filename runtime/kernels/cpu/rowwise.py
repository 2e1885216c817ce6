"""The jobs of rowwise.h as numpy records, and matrices laid out for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .records import Arena, address, words

# These are in the order of rowwise_jobs.h.
KINDS = "product", "norm", "multiply_add", "store", "attend"
ACTIVATIONS = "nothing", "relu", "gelu", "tanh_gelu", "silu"
_TYPES = "float32", "float16", "bfloat16", "int8"

MATRIX = np.dtype(words("weights scales bias depth columns type activation"))
PAGED = np.dtype(
    words("cache turns table places heads kv_heads head_width page_stride table_stride")
)
OPERATION = np.dtype(
    [
        *words("kind rows width x factor addend y factor_stride addend_stride gamma beta"),
        ("epsilon", np.float64),
        ("matrix", MATRIX),
        ("paged", PAGED),
    ]
)
_GROUP = 4  # as in product.h


def by_column(values: NDArray[Any], lanes: int) -> NDArray[Any]:
    """Padded to whole groups of panels."""
    if not (spare := -len(values) % (_GROUP * 2 * lanes)):
        return values
    return np.concatenate([values, np.zeros((spare, *values.shape[1:]), values.dtype)])


def pack_matrix(weight: NDArray[Any], lanes: int, arena: Arena, *, octets: bool) -> NDArray[Any]:
    """``weight`` is [columns, depth]. It keeps its type, or becomes int8 with a scale a column."""
    matrix = np.zeros((), MATRIX)
    matrix["columns"], matrix["depth"] = weight.shape
    if octets or weight.dtype.name not in _TYPES[:-1]:
        weight = weight.astype(np.float32)
    if octets:
        scales = np.maximum(np.abs(weight).max(axis=1), np.float32(1e-25)) / 127
        weight = np.rint(weight / scales[:, None]).astype(np.int8)
        matrix["scales"] = arena.keep(by_column(scales, lanes))
    matrix["type"] = _TYPES.index(weight.dtype.name)
    panels = by_column(weight, lanes).reshape(-1, 2 * lanes, weight.shape[1])
    if weight.dtype.name == "bfloat16":
        bits = panels.view(np.uint16)
        panels = bits[:, lanes:].astype(np.uint32) << 16 | bits[:, :lanes]
    stored, turned = arena.zeros(panels.nbytes // 4), panels.transpose(0, 2, 1)
    stored.view(panels.dtype).reshape(turned.shape)[...] = turned
    matrix["weights"] = address(stored)
    return matrix
