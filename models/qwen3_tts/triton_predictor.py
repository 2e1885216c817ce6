"""Fused twins of ``PredictorOps``: one launch for a layer's attention, and one between passes.

A frame takes 75 small layers, one after another, so its time goes by their launches.
"""

import math

import triton
import triton.language as tl
from torch import Tensor

from ...runtime.kernels.cuda.triton_chain import await_previous, chained, release_next
from ...runtime.kernels.cuda.triton_softmax import LOG2_E
from ...runtime.transformer.triton_sampler import sample_class
from .predictor_ops import Choice, PredictorOps

# The warps decide the order of a row's sums, so the number of rows must not choose them.
_CHOOSING_WARPS, _ATTENDING_WARPS = 8, 1


class TritonPredictorOps(PredictorOps):
    def choose(self, choice: Choice, table: Tensor | None) -> tuple[Tensor, Tensor] | None:
        (rows, classes), config = choice.logits.shape, self.stack.config
        gain, width = self.stack.layers[0].attention_gain, config.hidden_size
        x, normed = gain.new_empty(rows, width), gain.new_empty(rows, width)
        _choose[(rows,)](
            *(*choice, choice.out.stride(0), table, gain, config.eps, x, normed),
            *(classes, triton.next_power_of_2(classes), width, triton.next_power_of_2(width)),
            num_warps=_CHOOSING_WARPS,
            **chained(x.device),
        )
        return None if table is None else (x, normed)

    def attend(self, cache: Tensor, position: int, layer: int, qkv: Tensor) -> Tensor:
        stack, config, (_, rows, _, positions, size) = self.stack, self.stack.config, cache.shape
        out = qkv.new_empty(len(qkv), config.heads, size)
        _attend[rows, config.kv_heads](
            *(qkv, stack.layers[layer].head_gains, stack.turns, cache[layer], out, position),
            *(config.eps, LOG2_E.value / math.sqrt(size)),
            NEW=len(qkv) // rows,
            HEADS=config.heads,
            KV_HEADS=config.kv_heads,
            HALF=size // 2,
            BLOCK=triton.next_power_of_2(size // 2),
            POSITIONS=positions,
            ROOM=triton.next_power_of_2(positions),
            num_warps=_ATTENDING_WARPS,
            **chained(qkv.device),
        )
        return out


@triton.jit(do_not_specialize=["salt", "out"])
def _choose(
    logits: tl.tensor, settings: tl.tensor, keys: tl.tensor, salt: tl.tensor, out: tl.tensor,
    out_stride: tl.tensor, table: tl.tensor, gain: tl.tensor, eps: tl.tensor, x: tl.tensor,
    normed: tl.tensor,
    CLASSES: tl.constexpr, CHOICES: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr,
    CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    row, choice, column = tl.program_id(0), tl.arange(0, CHOICES), tl.arange(0, BLOCK)
    gains = tl.load(gain + column, column < WIDTH, 0.0).to(tl.float32)
    await_previous(CHAIN)
    inside = choice < CLASSES
    scores = tl.load(logits + row * CLASSES + choice, inside, -float("inf"))
    temperature, top_k = tl.load(settings + 3 * row), tl.load(settings + 3 * row + 1)
    top_p, key = tl.load(settings + 3 * row + 2), tl.load(keys + row) + salt
    # The search for top-p's cut is half of the work, and by default there is none to find.
    if top_p < 1:
        code = sample_class(scores, inside, choice, key, temperature, top_k, top_p)
    else:
        code = sample_class(scores, inside, choice, key, temperature, top_k, None)
    tl.store(out + row * out_stride, code)
    if table is not None:
        values = tl.load(table + tl.maximum(code, 0) * WIDTH + column, column < WIDTH, 0.0)
        tl.store(x + row * WIDTH + column, values, column < WIDTH)
        values = values.to(tl.float32)
        scale = tl.rsqrt(tl.sum(values * values) / WIDTH + eps)
        tl.store(normed + row * WIDTH + column, values * scale * gains, column < WIDTH)


@triton.jit
def _load_head(head: tl.tensor, real: tl.tensor, HALF: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The two halves that rotation pairs, in float32."""
    low, high = tl.load(head, real, 0.0), tl.load(head + HALF, real, 0.0)
    return low.to(tl.float32), high.to(tl.float32)


@triton.jit
def _turn(
    head: tl.tuple, gains: tl.tuple, turn: tl.tuple, eps: tl.tensor, HALF: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    scale = tl.rsqrt(tl.sum(head[0] * head[0] + head[1] * head[1]) / (2 * HALF) + eps)
    low, high = head[0] * scale * gains[0], head[1] * scale * gains[1]
    return low * turn[0] - high * turn[1], high * turn[0] + low * turn[1]


@triton.jit
def _remember(
    earlier: tl.tuple, new: tl.tuple, place: tl.tensor, real: tl.tensor, is_new: tl.tensor,
    HALF: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """Store a key or a value, and return it among the earlier ones as later passes will read it."""
    low, high = new[0].to(place.dtype.element_ty), new[1].to(place.dtype.element_ty)
    tl.store(place, low, real)
    tl.store(place + HALF, high, real)
    low, high = low.to(tl.float32)[None, :], high.to(tl.float32)[None, :]
    return tl.where(is_new, low, earlier[0]), tl.where(is_new, high, earlier[1])


@triton.jit(do_not_specialize=["position"])
def _attend(
    qkv: tl.tensor, gains: tl.tensor, turns: tl.tensor, cache: tl.tensor, out: tl.tensor,
    position: tl.tensor, eps: tl.tensor, scale: tl.tensor,
    NEW: tl.constexpr, HEADS: tl.constexpr, KV_HEADS: tl.constexpr, HALF: tl.constexpr,
    BLOCK: tl.constexpr, POSITIONS: tl.constexpr, ROOM: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """A program has one key head of one row, with all of its positions in registers."""
    release_next(CHAIN)
    DIM: tl.constexpr = 2 * HALF
    GROUP: tl.constexpr = HEADS // KV_HEADS
    row, group = tl.program_id(0), tl.program_id(1)
    column, seen = tl.arange(0, BLOCK), tl.arange(0, ROOM)
    real = column < HALF
    query_gains = _load_head(gains + column, real, HALF)
    key_gains = _load_head(gains + DIM + column, real, HALF)
    key_rows = cache + (row * 2 * KV_HEADS + group) * POSITIONS * DIM + column
    value_rows = key_rows + KV_HEADS * POSITIONS * DIM
    await_previous(CHAIN)
    earlier = (seen[:, None] < position) & real[None, :]
    keys = _load_head(key_rows[None, :] + seen[:, None] * DIM, earlier, HALF)
    values = _load_head(value_rows[None, :] + seen[:, None] * DIM, earlier, HALF)
    for new in tl.static_range(NEW):
        at, token = position + new, new * tl.num_programs(0) + row
        heads = qkv + token * (HEADS + 2 * KV_HEADS) * DIM + column
        turn = _load_head(turns + at * DIM + column, real, HALF)
        key = _load_head(heads + (HEADS + group) * DIM, real, HALF)
        value = _load_head(heads + (HEADS + KV_HEADS + group) * DIM, real, HALF)
        # All are loaded before anything is stored, so that the loads wait together.
        queries: tl.tuple = ()
        for member in tl.static_range(GROUP):
            queries += (_load_head(heads + (group * GROUP + member) * DIM, real, HALF),)
        key, is_new = _turn(key, key_gains, turn, eps, HALF), seen[:, None] == at
        keys = _remember(keys, key, key_rows + at * DIM, real, is_new, HALF)
        values = _remember(values, value, value_rows + at * DIM, real, is_new, HALF)
        for member in tl.static_range(GROUP):
            low, high = _turn(queries[member], query_gains, turn, eps, HALF)
            scores = tl.sum(keys[0] * low[None, :] + keys[1] * high[None, :], 1) * scale
            scores = tl.where(seen <= at, scores, -float("inf"))
            weights = tl.exp2(scores - tl.max(scores))
            weights = (weights / tl.sum(weights))[:, None]
            place = out + (token * HEADS + group * GROUP + member) * DIM + column
            tl.store(place, tl.sum(weights * values[0], 0), real)
            tl.store(place + HALF, tl.sum(weights * values[1], 0), real)
