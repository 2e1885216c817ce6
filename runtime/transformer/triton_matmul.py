"""Matrix products: all those in 8 bits, and those in 16 that cost only the reading of weights."""

from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

import torch
import triton
import triton.language as tl
from torch import Tensor

from .quantization import Matrix, Quantized
from .triton_chain import await_previous, chained, prefetch, release_next


class Tiling(NamedTuple):
    tokens: int  # of one program
    outputs: int
    inputs: int  # of one turn of its loop
    stages: int
    splits: int = 1  # programs that share an output, each summing a part of the inputs
    warps: int = 4


class Finish(NamedTuple):
    """A Triton function that a product goes through before it is stored, which saves a launch.

    It takes a tile, its tokens and columns, the mask of what is real, and ``arguments``.
    """

    function: Any
    arguments: tuple[object, ...]


Kind: TypeAlias = Literal["plain", "gated", "split"]

# All were chosen on an H100. These are for 16 bits, by most tokens. Past 64, cuBLAS is faster.
_WIDE: dict[Kind, list[Tiling]] = {
    "plain": [Tiling(16, 16, 256, 5), Tiling(32, 64, 128, 5), Tiling(64, 64, 128, 5)],
    "gated": [Tiling(16, 32, 256, 5), Tiling(32, 64, 128, 5), Tiling(64, 64, 64, 4)],
    "split": [Tiling(16, 32, 128, 5, 4), Tiling(32, 32, 128, 5, 4), Tiling(64, 64, 64, 6, 4)],
}
_WIDE_SHARED_BYTES = 220 << 10  # what those need of a multiprocessor
_LIBRARY_TOKENS = 2048  # from which torch's fp8 product is the quicker on Hopper
_AHEAD = 1024  # bytes of each row of weights that are prefetched
_FINISHED = 512  # outputs of one program, where a product is finished apart


class _Card(NamedTuple):
    cores: int
    shared_bytes: int
    hopper: bool


@cache
def _card(device: torch.device) -> _Card:
    if device.type != "cuda":
        return _Card(8, _WIDE_SHARED_BYTES, False)  # Triton's interpreter
    card: Any = torch.cuda.get_device_properties(device)  # its stub lacks the shared memory
    return _Card(card.multi_processor_count, card.shared_memory_per_block_optin, card.major == 9)


def _wide_tiling(x: Tensor, kind: Kind) -> Tiling | None:
    """``None`` means that this product is better left to the library."""
    tokens, inputs = x.shape
    tiling = next((tiling for tiling in _WIDE[kind] if tokens <= tiling.tokens), None)
    if tiling is None or x.itemsize != 2 or _card(x.device).shared_bytes < _WIDE_SHARED_BYTES:
        return None
    return None if inputs % (tiling.splits * tiling.inputs) else tiling


def _narrow_tiling(x: Tensor, rows: int, kind: Kind, dtype: torch.dtype) -> Tiling | None:
    """The largest tiles that still give most multiprocessors one. ``None`` is the library."""
    (tokens, inputs), card = x.shape, _card(x.device)
    large = triton.cdiv(tokens, 128) * triton.cdiv(rows, 128)
    in_library = card.hopper and x.is_floating_point() and dtype == torch.bfloat16
    if in_library and tokens >= _LIBRARY_TOKENS and rows % 16 == 0:
        return None
    height = min(max(triton.next_power_of_2(tokens), 16), 128)
    if kind == "gated":
        tiling = Tiling(height, 64, 128, stages={64: 4, 128: 3}.get(height, 5))
    elif tokens > 64 and large > card.cores // 2:
        # With more tiles than that, fewer stages let two share a multiprocessor.
        tiling = Tiling(128, 128, 128, stages=5 if large <= card.cores else 3, warps=8)
    else:
        tiling = Tiling(height, 64, 256, stages=6) if height < 64 else Tiling(64, 64, 128, stages=6)
        small = triton.cdiv(tokens, tiling.tokens) * triton.cdiv(rows, tiling.outputs)
        if kind == "split" and small < card.cores and inputs % (2 * tiling.inputs) == 0:
            tiling = tiling._replace(splits=2)
    stage = tiling.inputs * (tiling.tokens + tiling.outputs * (2 if kind == "gated" else 1))
    return tiling._replace(stages=min(tiling.stages, card.shared_bytes // stage))


def multiply(
    x: Matrix, weight: Matrix, kind: Kind, dtype: torch.dtype, finish: Finish | None = None
) -> Tensor | None:
    """Return [splits, tokens, outputs]: float32 partial sums if there are several splits.

    ``None`` leaves the product to the library.
    """
    x, x_scales = x if isinstance(x, Quantized) else (x, None)
    weight, weight_scales = weight if isinstance(weight, Quantized) else (weight, None)
    wide = x_scales is None
    tiling = _wide_tiling(x, kind) if wide else _narrow_tiling(x, len(weight), kind, dtype)
    if tiling is None:
        return None
    tokens, inputs = x.shape
    outputs, span = len(weight) // (2 if kind == "gated" else 1), inputs // tiling.splits
    dtype = torch.float32 if tiling.splits > 1 else dtype
    out = x.new_empty((tiling.splits, tokens, outputs), dtype=dtype)
    grid = triton.cdiv(tokens, tiling.tokens), triton.cdiv(outputs, tiling.outputs), tiling.splits
    ahead = min(_AHEAD, span * x.itemsize // 128 * 128) if grid[0] == 1 else 0
    _multiply[grid](
        *(x, weight, x_scales, weight_scales, out, tokens, outputs, inputs, span),
        *(finish or (None, None)),
        GATED=kind == "gated",
        TOKENS=tiling.tokens,
        OUTPUTS=tiling.outputs,
        INPUTS=tiling.inputs,
        RAGGED=span % tiling.inputs > 0,
        AHEAD=ahead,
        num_stages=tiling.stages,
        num_warps=tiling.warps,
        **chained(x.device),
    )
    return out


@triton.jit(do_not_specialize=["tokens"])
def _multiply(
    x: tl.tensor, weight: tl.tensor, x_scales: tl.tensor, weight_scales: tl.tensor,
    out: tl.tensor, tokens: tl.tensor, outputs: tl.tensor, inputs: tl.tensor, span: tl.tensor,
    FINISH: tl.constexpr, finish_arguments: tl.tuple,
    GATED: tl.constexpr, TOKENS: tl.constexpr, OUTPUTS: tl.constexpr, INPUTS: tl.constexpr,
    RAGGED: tl.constexpr, AHEAD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    first_token, first_row = tl.program_id(0) * TOKENS, tl.program_id(1) * OUTPUTS
    split = tl.program_id(2)
    x += split * span
    weight += split * span
    if CHAIN and AHEAD > 0:
        # Memory would sit idle during the small kernels that come before this one.
        PIECE: tl.constexpr = AHEAD * OUTPUTS // 128
        lane = tl.arange(0, 128)
        ahead = weight + tl.minimum(first_row + lane % OUTPUTS, outputs - 1) * inputs
        ahead += lane // OUTPUTS * (PIECE * 8 // weight.dtype.element_ty.primitive_bitwidth)
        prefetch(ahead, PIECE)
        if GATED:
            prefetch(ahead + outputs * inputs, PIECE)
    await_previous(CHAIN)
    release_next(CHAIN)

    row, token = first_row + tl.arange(0, OUTPUTS), first_token + tl.arange(0, TOKENS)
    column = tl.arange(0, INPUTS)
    weights = weight + tl.minimum(row, outputs - 1)[:, None] * inputs + column[None, :]
    values = x + token[None, :] * inputs + column[:, None]
    real = token[None, :] < tokens
    SUM: tl.constexpr = tl.int32 if x.dtype.element_ty == tl.int8 else tl.float32
    POLICY: tl.constexpr = "evict_first" if AHEAD > 0 else ""
    total, up = tl.zeros((OUTPUTS, TOKENS), SUM), tl.zeros((OUTPUTS, TOKENS), SUM)
    for start in range(0, span, INPUTS):
        left = column < (span - start if RAGGED else INPUTS)
        value = tl.load(values + start, real & left[:, None], 0.0)
        upper = tl.load(weights + start, left[None, :], 0.0, eviction_policy=POLICY)
        total = tl.dot(upper, value, total, out_dtype=SUM)
        if GATED:
            below = weights + outputs * inputs + start
            lower = tl.load(below, left[None, :], 0.0, eviction_policy=POLICY)
            up = tl.dot(lower, value, up, out_dtype=SUM)
    product, linear = total.to(tl.float32), up.to(tl.float32)
    if x_scales is not None:
        by_token = tl.load(x_scales + token[None, :], mask=real)
        by_row = weight_scales + tl.minimum(row, outputs - 1)[:, None]
        product = product * by_token * tl.load(by_row)
        if GATED:
            linear = linear * by_token * tl.load(by_row + outputs)
    if GATED:
        product *= tl.sigmoid(product) * linear
    real &= row[:, None] < outputs
    if FINISH is not None:
        product = FINISH(product, token[None, :], row[:, None], real, finish_arguments)
    tl.store(out + (split * tokens + token[None, :]) * outputs + row[:, None], product, real)


def finish_apart(product: Tensor, finish: Finish) -> Tensor:
    """In place, for [tokens, outputs] that the library has multiplied."""
    tokens, outputs = product.shape
    _finish[tokens, triton.cdiv(outputs, _FINISHED)](
        product, *finish, outputs, _FINISHED, **chained(product.device)
    )
    return product


@triton.jit
def _finish(
    product: tl.tensor, FINISH: tl.constexpr, finish_arguments: tl.tuple,
    OUTPUTS: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    token, column = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    places, real = product + token * OUTPUTS + column, column < OUTPUTS
    await_previous(CHAIN)
    values = tl.load(places, real).to(tl.float32)
    tl.store(places, FINISH(values, token, column, real, finish_arguments), real)
