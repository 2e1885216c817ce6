"""The jobs of post_norm.h as numpy records, and matrices laid out for them."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ...networks.sentence import Floats
from .records import Arena, address, words

After: TypeAlias = Literal["nothing", "relu", "gelu"]

MATRIX = np.dtype(words("weights scales bias depth columns activation"))
PRODUCT = np.dtype([("matrix", MATRIX), *words("x addend y rows")])
POST_NORM = np.dtype(
    [
        *((name, MATRIX) for name in ("qkv", "out", "up", "down")),
        ("gammas", np.int64, 2),
        ("betas", np.int64, 2),
        *words("x scratch cache table slots positions seen"),
        *words("rows heads page_stride table_stride keys_only"),
        ("epsilon", np.float64),
    ]
)
_GROUP = 4  # as in product.h


def pack_matrix(
    weight: NDArray[Any], bias: Floats, after: After, lanes: int, arena: Arena, *, octets: bool
) -> NDArray[Any]:
    """``weight`` is [columns, depth]. It is kept in halves, or in int8 with a scale a column."""
    columns, depth = weight.shape
    spare = (0, -columns % (_GROUP * 2 * lanes))
    matrix = np.zeros((), MATRIX)
    if octets:
        peaks = np.abs(weight).max(axis=1).astype(np.float32)
        scales = np.maximum(peaks, np.float32(1e-25)) / 127
        weight = np.rint(weight / scales[:, None]).astype(np.int8)
        matrix["scales"] = arena.keep(np.pad(scales, spare))
    else:
        weight = weight.astype(np.float16, copy=False)
    panels = np.pad(weight, (spare, (0, 0))).reshape(-1, 2 * lanes, depth).transpose(0, 2, 1)
    stored = arena.zeros(panels.nbytes // 4)
    stored.view(panels.dtype).reshape(panels.shape)[...] = panels
    matrix["weights"], matrix["bias"] = address(stored), arena.keep(np.pad(bias, spare))
    matrix["depth"], matrix["columns"] = depth, columns
    matrix["activation"] = get_args(After).index(after)
    return matrix
