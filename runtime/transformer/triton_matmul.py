"""Matrix products in which a token's result has the same bits in any batch.

One program adds up all of an output's terms, in order. cuBLAS would share them among programs
when that suits the batch, and so round differently at different sizes.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from .quantization import Matrix, Quantized
from .tilings import card_of, choose_tiling
from .triton_chain import await_previous, chained, prefetch, release_next


class Finish(NamedTuple):
    """A Triton function that a product goes through before it is stored, which saves a launch.

    It takes a tile, its tokens and columns, the mask of what is real, and ``arguments``.
    """

    function: Any
    arguments: tuple[object, ...]


_AHEAD = 1024  # bytes of each row of weights that are prefetched
_ALIGNMENT = 16  # bytes, of a row that is prefetched or copied in bulk


def multiply(
    x: Matrix,
    weight: Matrix,
    dtype: torch.dtype,
    *,
    bias: Tensor | None = None,
    gated: bool = False,
    finish: Finish | None = None,
) -> Tensor:
    """Return [tokens, outputs]. If ``gated``, the weight's first half gates its second."""
    x, x_scales = x if isinstance(x, Quantized) else (x, None)
    weight, weight_scales = weight if isinstance(weight, Quantized) else (weight, None)
    (tokens, inputs), outputs, card = x.shape, len(weight) // (1 + gated), card_of(x.device)
    tiling, row_bytes = choose_tiling(card, x, outputs, gated), inputs * x.itemsize
    depth, is_aligned = tiling.depth // x.itemsize, row_bytes % _ALIGNMENT == 0
    # The smallest tiles only wait for their weights, and plain loads start sooner.
    bulk = card.has_tma and is_aligned and tiling.tokens > 16
    is_read_once = tokens <= tiling.tokens

    def source(matrix: Tensor, rows: int) -> Any:
        return TensorDescriptor.from_tensor(matrix, [rows, depth]) if bulk and rows else matrix

    out = x.new_empty((tokens, outputs), dtype=dtype)
    _multiply[(tiling.tiles(tokens, outputs, gated),)](
        *(source(x, tiling.tokens), source(weight, tiling.outputs)),
        *(source(weight, tiling.more_outputs), weight, x_scales, weight_scales, bias, out),
        *(tokens, outputs, inputs, *(finish or (None, None))),
        GATED=gated,
        TOKENS=tiling.tokens,
        OUTPUTS=tiling.outputs,
        MORE=tiling.more_outputs,
        INPUTS=depth,
        BULK=bulk,
        RAGGED=inputs % depth > 0,
        AHEAD=_AHEAD if is_read_once and is_aligned and row_bytes >= _AHEAD else 0,
        num_stages=tiling.stages,
        num_warps=tiling.warps,
        # Or the compiler would be free to round a scale and a bias differently for each tiling.
        enable_fp_fusion=False,
        **chained(x.device),
    )
    return out


@triton.jit(do_not_specialize=["tokens"])
def _multiply(
    x: tl.tensor, first_weights: tl.tensor, more_weights: tl.tensor, weight: tl.tensor,
    x_scales: tl.tensor, weight_scales: tl.tensor, bias: tl.tensor, out: tl.tensor,
    tokens: tl.tensor, outputs: tl.tensor, inputs: tl.tensor,
    FINISH: tl.constexpr, finish_arguments: tl.tuple,
    GATED: tl.constexpr, TOKENS: tl.constexpr, OUTPUTS: tl.constexpr, MORE: tl.constexpr,
    INPUTS: tl.constexpr, BULK: tl.constexpr, RAGGED: tl.constexpr, AHEAD: tl.constexpr,
    CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    # Neighbouring programs take the same weights, so that those are read from memory once.
    tile, down = tl.program_id(0), tl.cdiv(tokens, TOKENS)
    token, row = tile % down * TOKENS, tile // down * (OUTPUTS if GATED else OUTPUTS + MORE)
    rows, more_row = (2 * outputs, row + outputs) if GATED else (outputs, row + OUTPUTS)
    if CHAIN and AHEAD > 0:
        # Memory would sit idle during the small kernels that come before this one.
        _prefetch_rows(weight, row, rows, inputs, OUTPUTS, AHEAD)
        if MORE > 0:
            _prefetch_rows(weight, more_row, rows, inputs, MORE, AHEAD)
    await_previous(CHAIN)
    release_next(CHAIN)

    SUM: tl.constexpr = tl.int32 if weight.dtype.element_ty == tl.int8 else tl.float32
    POLICY: tl.constexpr = "evict_first" if AHEAD > 0 else ""
    # Hopper's instruction takes 64 rows, so with fewer tokens the weights go on the left.
    FLIPPED: tl.constexpr = TOKENS < 64
    total = _zeros(TOKENS, OUTPUTS, SUM, FLIPPED)
    if MORE > 0:
        more = _zeros(TOKENS, MORE, SUM, FLIPPED)
    for at in range(0, inputs, INPUTS):
        values = _load(x, token, tokens, at, inputs, TOKENS, INPUTS, BULK, RAGGED, "")
        weights = _load(first_weights, row, rows, at, inputs, OUTPUTS, INPUTS, BULK, RAGGED, POLICY)
        if MORE > 0:
            rest = _load(
                more_weights, more_row, rows, at, inputs, MORE, INPUTS, BULK, RAGGED, POLICY
            )
        total = _add_products(total, values, weights, FLIPPED)
        if MORE > 0:
            more = _add_products(more, values, rest, FLIPPED)

    product = _scale(total, token, tokens, row, rows, x_scales, weight_scales, bias, FLIPPED)
    if MORE > 0:
        second = _scale(more, token, tokens, more_row, rows, x_scales, weight_scales, bias, FLIPPED)
        if GATED:
            product *= tl.sigmoid(product) * second
        else:
            _store(second, out, token, tokens, more_row, outputs, FINISH, finish_arguments)
    _store(product, out, token, tokens, row, outputs, FINISH, finish_arguments)


@triton.jit
def _prefetch_rows(
    weight: tl.tensor, first: tl.tensor, rows: tl.tensor, inputs: tl.tensor,
    ROWS: tl.constexpr, BYTES: tl.constexpr,
) -> None:  # fmt: skip
    PIECE: tl.constexpr = BYTES * ROWS // 128
    lane = tl.arange(0, 128)
    starts = weight + tl.minimum(first + lane % ROWS, rows - 1) * inputs
    starts += lane // ROWS * (PIECE * 8 // weight.dtype.element_ty.primitive_bitwidth)
    prefetch(starts, PIECE)


@triton.jit
def _zeros(
    TOKENS: tl.constexpr, OUTPUTS: tl.constexpr, SUM: tl.constexpr, FLIPPED: tl.constexpr
) -> tl.tensor:
    return tl.zeros((OUTPUTS if FLIPPED else TOKENS, TOKENS if FLIPPED else OUTPUTS), SUM)


@triton.jit
def _load(
    matrix: tl.tensor, first: tl.tensor, rows: tl.tensor, start: tl.tensor, inputs: tl.tensor,
    ROWS: tl.constexpr, INPUTS: tl.constexpr, BULK: tl.constexpr, RAGGED: tl.constexpr,
    POLICY: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """What lies beyond the matrix is zero."""
    if BULK:
        block = matrix.load([first, start])
    else:
        row, column = first + tl.arange(0, ROWS)[:, None], tl.arange(0, INPUTS)[None, :]
        inside = (row < rows) & (column < (inputs - start if RAGGED else INPUTS))
        block = tl.load(
            matrix + (row * inputs + column) + start, inside, 0.0, eviction_policy=POLICY
        )
    return block


@triton.jit
def _add_products(
    total: tl.tensor, values: tl.tensor, weights: tl.tensor, FLIPPED: tl.constexpr
) -> tl.tensor:
    left, right = (weights, values) if FLIPPED else (values, weights)
    PRECISION: tl.constexpr = "tf32x3" if values.dtype == tl.float32 else "ieee"
    return tl.dot(left, right.T, total, input_precision=PRECISION, out_dtype=total.dtype)


@triton.jit
def _scale(
    total: tl.tensor, first_token: tl.tensor, tokens: tl.tensor, first_row: tl.tensor,
    rows: tl.tensor, x_scales: tl.tensor, weight_scales: tl.tensor, bias: tl.tensor,
    FLIPPED: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Return float32 [tokens, outputs]."""
    product = total.to(tl.float32)
    if FLIPPED:
        product = product.T
    token = first_token + tl.arange(0, product.shape[0])
    row = first_row + tl.arange(0, product.shape[1])
    if x_scales is not None:
        product *= tl.load(x_scales + token, token < tokens, 0.0)[:, None]
        product *= tl.load(weight_scales + row, row < rows, 0.0)[None, :]
    if bias is not None:
        product += tl.load(bias + row, row < rows, 0.0)[None, :]
    return product


@triton.jit
def _store(
    product: tl.tensor, out: tl.tensor, first_token: tl.tensor, tokens: tl.tensor,
    first_column: tl.tensor, outputs: tl.tensor, FINISH: tl.constexpr, finish_arguments: tl.tuple,
) -> None:  # fmt: skip
    token = first_token + tl.arange(0, product.shape[0])[:, None]
    column = first_column + tl.arange(0, product.shape[1])[None, :]
    real = (token < tokens) & (column < outputs)
    if FINISH is not None:
        product = FINISH(product, token, column, real, finish_arguments)
    tl.store(out + token * outputs + column, product, real)
