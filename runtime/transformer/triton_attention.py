"""Causal grouped-query attention over paged keys, for prompts and single tokens alike.

A query is weighed against each page by itself, and the pages' parts are then folded together in
order. Position alone fixes that arithmetic, so any program may do any of it and give the same bits:

- A few tokens cannot fill the device, so each page has a program, and one more folds the parts.
- In a crowd, tokens that share a prefix first attend to it together, so that it is read once for
  many. Each then goes on from there through its own pages.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..kernels.cuda import triton_softmax as softmax
from ..kernels.cuda.triton_chain import await_previous, chained, release_next
from ..kernels.cuda.triton_fitting import Fitted
from .pages import PAGE
from .places import SHARING_TOKENS, Places

_MAX_SPLITS = 16
_PROGRAMS = 256  # about two for each multiprocessor
_SHARING_PROGRAMS = 64  # for each key head
_STAGED_BYTES = 32 << 10  # of pages, that a program loads ahead
_FOLDED_AT_ONCE = 8  # pages, whose parts are loaded side by side
# The weights of a page are at most one, so in these units their sum fits 32 bits.
_UNITS = tl.constexpr(2.0**30 / PAGE)


def attend(
    q: Tensor, cache: Tensor, table: Tensor, places: Places, openings: Tensor | None = None
) -> Tensor:
    """The twin of ``PagedAttention``'s loop. The rows of padding tokens are left unwritten."""
    tokens, heads, head_dim = q.shape
    kv_heads = cache.shape[1]
    group, block = heads // kv_heads, max(16, triton.next_power_of_2(head_dim))
    splits = max(1, min(_MAX_SPLITS, _PROGRAMS // (tokens * kv_heads)))
    crowd = splits == 1
    # For each head of each token: its prefix's part in a crowd, and otherwise each page's.
    room = 1 if crowd else table.shape[1]
    out = q.new_empty(q.shape)
    parts = q.new_empty((tokens, heads, room, head_dim), dtype=torch.float32)
    totals = q.new_empty((tokens, heads, room, 2), dtype=torch.float32)
    scale = softmax.LOG2_E.value / math.sqrt(head_dim)
    data = q, cache, table, parts, totals, q.stride(0), cache.stride(1), table.stride(0), scale
    sequences = places.slots, places.positions, places.prefixes, openings
    # Each kernel must round where the source says, and not where its own compiler prefers.
    common = {"DIM": head_dim, "PAGE": PAGE, "BLOCK": block, "enable_fp_fusion": False}
    common |= chained(q.device)
    stages = 1 + min(_STAGED_BYTES // (2 * PAGE * block * q.itemsize), 4) if crowd else 1
    paged = common | {"GROUP": group, "num_stages": stages}
    # Where a sequence's opening sees all of itself, no two have the same keys to share.
    if crowd and openings is None:
        _attend_to_prefixes[min(tokens, _SHARING_PROGRAMS), kv_heads](
            *data,
            *(places.slots, places.prefixes, places.sharers, places.tile_firsts),
            *(places.tile_counts, tokens),
            ROWS=triton.next_power_of_2(SHARING_TOKENS * group),
            **paged,
        )
    _attend[tokens, kv_heads, splits](
        *(*data, *sequences, out, room),
        ROWS=max(16, triton.next_power_of_2(group)),
        CROWD=crowd,
        num_warps=2 if crowd else 4,
        **paged,
    )
    if not crowd:
        _fold_pages[tokens, heads](
            parts, totals, *sequences, out, room, _FOLDED_AT_ONCE, num_warps=1, **common
        )
    return out


@triton.jit
def _load_page(
    keys: tl.tensor, values: tl.tensor, held: tl.tensor, DIM: tl.constexpr, BLOCK: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """A page is one address and constant offsets, which leaves registers for more programs."""
    column = tl.arange(0, BLOCK)[None, :]
    places = tl.arange(0, held.shape[0])[:, None] * DIM + column
    written = held[:, None] & (column < DIM)
    return tl.load(keys + places, written, 0.0), tl.load(values + places, written, 0.0)


@triton.jit
def _weigh(
    queries: tl.tensor, keys: tl.tensor, values: tl.tensor, visible: tl.tensor, scale: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """One page's part: the peak, mass and mix that ``triton_softmax`` describes."""
    scores = tl.dot(queries, keys.T, input_precision="ieee") * scale
    scores = tl.where(visible, scores, -float("inf"))
    peak = tl.maximum(tl.max(scores, 1), softmax.NO_PEAK)
    weights = tl.exp2(scores - peak[:, None])
    # A kernel's layout decides the order of this sum, which makes no difference to integers.
    mass = tl.sum((weights * _UNITS).to(tl.int32), 1).to(tl.float32) * (1 / _UNITS)
    return peak, mass, tl.dot(weights.to(values.dtype), values, input_precision="ieee")


@triton.jit
def _fold(so_far: tl.tuple, part: tl.tuple) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A part in which no key was visible changes nothing."""
    peak = tl.maximum(so_far[0], part[0])
    old, new = tl.exp2(so_far[0] - peak), tl.exp2(part[0] - peak)
    mixed = tl.fma(so_far[2], old[:, None], part[2] * new[:, None])
    return peak, tl.fma(so_far[1], old, part[1] * new), mixed


@triton.jit
def _store_part(
    part: tl.tuple, parts: tl.tensor, totals: tl.tensor, place: tl.tensor, real: tl.tensor,
    DIM: tl.constexpr,
) -> None:  # fmt: skip
    column = tl.arange(0, part[2].shape[1])[None, :]
    tl.store(totals + 2 * place, part[0], real)
    tl.store(totals + 2 * place + 1, part[1], real)
    tl.store(parts + place[:, None] * DIM + column, part[2], real[:, None] & (column < DIM))


@triton.jit
def _load_part(
    parts: tl.tensor, totals: tl.tensor, place: tl.tensor, real: tl.tensor,
    DIM: tl.constexpr, BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    column = tl.arange(0, BLOCK)[None, :]
    peak = tl.load(totals + 2 * place, real, softmax.NO_PEAK)
    mass = tl.load(totals + 2 * place + 1, real, 0.0)
    mixed = tl.load(parts + place[:, None] * DIM + column, real[:, None] & (column < DIM), 0.0)
    return peak, mass, mixed


@triton.jit
def _store_result(
    whole: tl.tuple, out: tl.tensor, place: tl.tensor, real: tl.tensor, DIM: tl.constexpr
) -> None:
    column = tl.arange(0, whole[2].shape[1])[None, :]
    result = whole[2] * (1 / tl.where(real, whole[1], 1.0))[:, None]
    tl.store(out + place[:, None] * DIM + column, result, real[:, None] & (column < DIM))


@Fitted
@triton.jit(do_not_specialize=["tokens"])
def _attend_to_prefixes(
    q: tl.tensor, cache: tl.tensor, table: tl.tensor, parts: tl.tensor, totals: tl.tensor,
    q_stride: tl.tensor, head_stride: tl.tensor, table_stride: tl.tensor, scale: tl.tensor,
    slots: tl.tensor, prefixes: tl.tensor, sharers: tl.tensor, tile_firsts: tl.tensor,
    tile_counts: tl.tensor, tokens: tl.tensor,
    GROUP: tl.constexpr, DIM: tl.constexpr, PAGE: tl.constexpr, ROWS: tl.constexpr,
    BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    tile, group, groups = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    row, column = tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    head = group * GROUP + row % GROUP
    keys = cache + group.to(tl.int64) * head_stride
    values = keys + groups.to(tl.int64) * head_stride
    count = tl.load(tile_counts + tile)
    while count > 0:
        members = sharers + tl.load(tile_firsts + tile)
        leader, real = tl.load(members), row // GROUP < count
        token = tl.load(members + row // GROUP, mask=real, other=0)
        pages, length = table + tl.load(slots + leader) * table_stride, tl.load(prefixes + leader)
        inside = real[:, None] & (column < DIM)
        await_previous(CHAIN)
        release_next(CHAIN)
        queries = tl.load(q + (token * q_stride + head * DIM)[:, None] + column, inside, 0.0)
        so_far = softmax.start(ROWS, BLOCK)
        for index in range(tl.cdiv(length, PAGE)):
            base = tl.load(pages + index) * (PAGE * DIM)
            seen = index * PAGE + tl.arange(0, PAGE) < length
            key, value = _load_page(keys + base, values + base, seen, DIM, BLOCK)
            so_far = _fold(so_far, _weigh(queries, key, value, seen[None, :], scale))
        _store_part(so_far, parts, totals, token * groups * GROUP + head, real, DIM)
        tile += tl.num_programs(0)
        count = tl.load(tile_counts + tile, mask=tile < tokens, other=0)
    await_previous(CHAIN)  # or, with no tile at all, this kernel would end before that one


@Fitted
@triton.jit
def _attend(
    q: tl.tensor, cache: tl.tensor, table: tl.tensor, parts: tl.tensor, totals: tl.tensor,
    q_stride: tl.tensor, head_stride: tl.tensor, table_stride: tl.tensor, scale: tl.tensor,
    slots: tl.tensor, positions: tl.tensor, prefixes: tl.tensor, openings: tl.tensor,
    out: tl.tensor, room: tl.tensor,
    GROUP: tl.constexpr, DIM: tl.constexpr, PAGE: tl.constexpr, ROWS: tl.constexpr,
    BLOCK: tl.constexpr, CROWD: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Up to ``RUN`` neighbours of one sequence share a tile, which the first of them computes."""
    release_next(CHAIN)
    RUN: tl.constexpr = ROWS // GROUP
    first, group = tl.program_id(0), tl.program_id(1)
    tokens, groups = tl.num_programs(0), tl.num_programs(1)
    slot, prefix = tl.load(slots + first), tl.load(prefixes + first)
    # From here on, places count the gap after the prefix too.
    own = tl.cdiv(prefix, PAGE) * PAGE
    start, before = tl.load(positions + first) + own - prefix, tl.maximum(first - 1, 0)
    follows = (tl.load(slots + before) == slot) & (tl.load(prefixes + before) == prefix)
    if (first > 0) & (follows & (start % RUN != 0) | (slot == 0)):
        return

    row, column = tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    token, position = first + row // GROUP, start + row // GROUP
    near = (row // GROUP < RUN - start % RUN) & (token < tokens)
    real = tl.load(slots + token, mask=near, other=-1) == slot
    real &= tl.load(prefixes + token, mask=near, other=-1) == prefix
    if openings is not None:
        position = tl.maximum(position, tl.load(openings + slot) - 1)
    length = tl.max(tl.where(real, position, 0)) + 1
    head = group * GROUP + row % GROUP
    place = token * groups * GROUP + head
    inside = real[:, None] & (column < DIM)
    keys = cache + group.to(tl.int64) * head_stride
    values = keys + groups.to(tl.int64) * head_stride
    await_previous(CHAIN)

    queries = tl.load(q + (token * q_stride + head * DIM)[:, None] + column, mask=inside, other=0.0)
    if CROWD:
        so_far = _load_part(parts, totals, place, real & (prefix > 0), DIM, BLOCK)
    begin, step = (own // PAGE, 1) if CROWD else (tl.program_id(2), tl.num_programs(2))
    for index in range(begin, tl.cdiv(length, PAGE), step):
        base = tl.load(table + slot * table_stride + index) * (PAGE * DIM)
        seen = index * PAGE + tl.arange(0, PAGE)
        held = (seen < length) & ((seen < prefix) | (seen >= own))
        key, value = _load_page(keys + base, values + base, held, DIM, BLOCK)
        visible = held[None, :] & (seen[None, :] <= position[:, None])
        part = _weigh(queries, key, value, visible, scale)
        if CROWD:
            so_far = _fold(so_far, part)
        else:
            _store_part(part, parts, totals, place * room + index, real, DIM)
    if CROWD:
        _store_result(so_far, out, place, real, DIM)


@triton.jit
def _fold_pages(
    parts: tl.tensor, totals: tl.tensor, slots: tl.tensor, positions: tl.tensor,
    prefixes: tl.tensor, openings: tl.tensor, out: tl.tensor, room: tl.tensor,
    AT_ONCE: tl.constexpr, DIM: tl.constexpr, PAGE: tl.constexpr, BLOCK: tl.constexpr,
    CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    token, row = tl.program_id(0), tl.arange(0, 1)
    place, prefix = token * tl.num_programs(1) + tl.program_id(1) + row, tl.load(prefixes + token)
    position = tl.load(positions + token) + tl.cdiv(prefix, PAGE) * PAGE - prefix
    if openings is not None:
        position = tl.maximum(position, tl.load(openings + tl.load(slots + token)) - 1)
    pages, so_far = position // PAGE + 1, softmax.start(1, BLOCK)
    await_previous(CHAIN)
    for first in range(0, pages, AT_ONCE):
        for ahead in tl.static_range(AT_ONCE):
            index = first + ahead + row
            part = _load_part(parts, totals, place * room + index, index < pages, DIM, BLOCK)
            so_far = _fold(so_far, part)
    _store_result(so_far, out, place, row == 0, DIM)
