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

from ..kernels.cuda.card import card_of
from ..kernels.cuda.triton_chain import await_previous, chained, prefetch, release_next
from ..kernels.cuda.triton_fitting import Fitted
from .quantization import Matrix, Quantized
from .tilings import FEWEST_TOKENS, choose_tiling


class Finish(NamedTuple):
    """A Triton function that a product goes through before it is stored, which saves a launch.

    It takes a tile, its tokens and columns, the mask of what is real, and ``arguments``. Rows
    past the last token repeat its number, so a load by token needs no mask.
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
    """Return [tokens, outputs]. If ``gated``, each even row of the weight gates the next."""
    x, x_scales = x if isinstance(x, Quantized) else (x, None)
    weight, weight_scales = weight if isinstance(weight, Quantized) else (weight, None)
    (tokens, inputs), outputs, card = x.shape, len(weight), card_of(x.device)
    tiling, row_bytes = choose_tiling(card, x, outputs), inputs * x.itemsize
    depth, is_aligned = tiling.depth // x.itemsize, row_bytes % _ALIGNMENT == 0
    # The smallest tiles only wait for their weights, and plain loads start sooner.
    bulk = card.has_tma and is_aligned and tiling.tokens > FEWEST_TOKENS
    # Shared memory has no room to store a float32 tile while the next is being loaded.
    persistent = tiling.persistent and dtype.itemsize == 2
    is_read_once = tokens <= tiling.tokens and not tiling.persistent

    def source(matrix: Tensor, rows: int) -> Any:
        return TensorDescriptor.from_tensor(matrix, [rows, depth]) if bulk and rows else matrix

    tiles = tiling.tiles(tokens, outputs)
    out = x.new_empty((tokens, outputs // 2 if gated else outputs), dtype=dtype)
    _multiply[(min(tiles, card.cores) if persistent else tiles,)](
        *(source(x, tiling.tokens), source(weight, tiling.outputs)),
        *(source(weight, tiling.more_outputs), weight, x_scales, weight_scales, bias, out),
        *(tokens, outputs, out.shape[1], inputs, *(finish or (None, None))),
        GATED=gated,
        TOKENS=tiling.tokens,
        OUTPUTS=tiling.outputs,
        MORE=tiling.more_outputs,
        INPUTS=depth,
        BULK=bulk,
        PERSISTENT=persistent,
        RAGGED=inputs % depth > 0,
        AHEAD=_AHEAD if is_read_once and is_aligned and row_bytes >= _AHEAD else 0,
        # A short row leaves room for the next kernel to start beside this one.
        num_stages=min(tiling.stages, triton.cdiv(inputs, depth) + 1),
        num_warps=tiling.warps,
        # Or the compiler would be free to round a scale and a bias differently for each tiling.
        enable_fp_fusion=False,
        **chained(x.device),
    )
    return out


@Fitted
@triton.jit(do_not_specialize=["tokens"])
def _multiply(
    x: tl.tensor, weights: tl.tensor, others: tl.tensor, weight: tl.tensor,
    x_scales: tl.tensor, weight_scales: tl.tensor, bias: tl.tensor, out: tl.tensor,
    tokens: tl.tensor, outputs: tl.tensor, stored: tl.tensor, inputs: tl.tensor,
    FINISH: tl.constexpr, finish_arguments: tl.tuple,
    GATED: tl.constexpr, TOKENS: tl.constexpr, OUTPUTS: tl.constexpr, MORE: tl.constexpr,
    INPUTS: tl.constexpr, BULK: tl.constexpr, RAGGED: tl.constexpr, AHEAD: tl.constexpr,
    PERSISTENT: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    WIDTH: tl.constexpr = OUTPUTS + MORE
    program = tl.program_id(0)
    if CHAIN and AHEAD > 0:
        # Memory would sit idle during the small kernels that come before this one.
        _prefetch_rows(weight, program * WIDTH, outputs, inputs, OUTPUTS, AHEAD)
        if MORE > 0:
            _prefetch_rows(weight, program * WIDTH + OUTPUTS, outputs, inputs, MORE, AHEAD)
        if bias is not None:
            # Too short for a bulk prefetch, so it is loaded and dropped.
            column = program * WIDTH + tl.arange(0, OUTPUTS)
            tl.load(bias + column, column < outputs, volatile=True)
    await_previous(CHAIN)
    # Beside larger tiles, the next kernel's programs would crowd onto the few idle cores.
    release_next(CHAIN and not BULK)

    SUM: tl.constexpr = tl.int32 if weight.dtype.element_ty == tl.int8 else tl.float32
    EVICT: tl.constexpr = "evict_first" if AHEAD > 0 else ""
    # Hopper's instruction takes 64 rows, so with fewer tokens the weights go on the left.
    FLIPPED: tl.constexpr = TOKENS < 64
    down = tl.cdiv(tokens, TOKENS)
    if PERSISTENT:
        begin, end, step = program, down * tl.cdiv(outputs, WIDTH), tl.num_programs(0)
    else:
        begin, end, step = 0, 1, 1
    for turn in tl.range(begin, end, step, flatten=PERSISTENT):
        # Neighbouring tiles take the same weights, so that those are read from memory once.
        tile = turn if PERSISTENT else program
        token, row = tile % down * TOKENS, tile // down * WIDTH
        total, next_row = _zeros(TOKENS, OUTPUTS, SUM, FLIPPED), row + OUTPUTS
        if MORE > 0:
            more = _zeros(TOKENS, MORE, SUM, FLIPPED)
        for at in range(0, inputs, INPUTS):
            values = _load(x, token, tokens, at, inputs, TOKENS, INPUTS, BULK, RAGGED, "")
            main = _load(weights, row, outputs, at, inputs, OUTPUTS, INPUTS, BULK, RAGGED, EVICT)
            if MORE > 0:
                rest = _load(others, next_row, outputs, at, inputs, MORE, INPUTS, BULK, RAGGED, "")
            total = _add_products(total, values, main, FLIPPED)
            if MORE > 0:
                more = _add_products(more, values, rest, FLIPPED)
        release_next(CHAIN and BULK and not PERSISTENT)
        _store(
            total, token, row, x_scales, weight_scales, bias, out, tokens, outputs, stored,
            FINISH, finish_arguments, GATED, FLIPPED,
        )  # fmt: skip
        if MORE > 0:
            _store(
                more, token, next_row, x_scales, weight_scales, bias, out, tokens, outputs, stored,
                FINISH, finish_arguments, GATED, FLIPPED,
            )  # fmt: skip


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
def _store(
    total: tl.tensor, first_token: tl.tensor, first_row: tl.tensor, x_scales: tl.tensor,
    weight_scales: tl.tensor, bias: tl.tensor, out: tl.tensor, tokens: tl.tensor,
    outputs: tl.tensor, stored: tl.tensor,
    FINISH: tl.constexpr, finish_arguments: tl.tuple, GATED: tl.constexpr, FLIPPED: tl.constexpr,
) -> None:  # fmt: skip
    product = total.to(tl.float32)
    if FLIPPED:
        product = product.T
    TOKENS: tl.constexpr = product.shape[0]
    OUTPUTS: tl.constexpr = product.shape[1]
    token, column = first_token + tl.arange(0, TOKENS), first_row + tl.arange(0, OUTPUTS)
    if x_scales is not None:
        product *= tl.load(x_scales + token, token < tokens, 0.0)[:, None]
        product *= tl.load(weight_scales + column, column < outputs, 0.0)[None, :]
    if bias is not None:
        product += tl.load(bias + column, column < outputs, 0.0)[None, :]
    if GATED:
        gate, up = tl.split(tl.reshape(product, (TOKENS, OUTPUTS // 2, 2)))
        product = gate * (tl.sigmoid(gate) * up)
        column = tl.multiple_of(first_row // 2, 8) + tl.arange(0, OUTPUTS // 2)
    token, column = token[:, None], column[None, :]
    real = (token < tokens) & (column < stored)
    if FINISH is not None:
        product = FINISH(product, tl.minimum(token, tokens - 1), column, real, finish_arguments)
    tl.store(out + token * stored + column, product, real)
