"""Causal grouped-query attention over paged keys, for prompts and single tokens alike.

In a crowd, tokens that share a prefix first attend to it together, so that it is read once for
many. Each then goes on from that partial result through its own keys.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..kernels.cuda import triton_softmax as softmax
from .pages import PAGE
from .places import SHARING_TOKENS, Places
from .triton_chain import await_previous, chained, release_next

_MAX_SPLITS = 8
_PROGRAMS = 256  # about two for each multiprocessor
_SHARING_PROGRAMS = 64  # for each key head
# A few tokens wait for memory, so they take a page at a time. A crowd is quicker in small programs.
_FEW = {"KEYS": PAGE, "num_warps": 4, "num_stages": 3}
_CROWD = {"KEYS": 32, "num_warps": 2, "num_stages": 5}
_SHARING = {"num_warps": 4, "num_stages": 3}


def attend(
    q: Tensor, cache: Tensor, table: Tensor, places: Places, openings: Tensor | None = None
) -> Tensor:
    """The twin of ``PagedAttention``'s loop. The rows of padding tokens are left unwritten."""
    tokens, heads, head_dim = q.shape
    kv_heads = cache.shape[1]
    group, block = heads // kv_heads, max(16, triton.next_power_of_2(head_dim))
    # A few tokens cannot fill the device, so their pages are shared out among more programs.
    splits = max(1, min(_MAX_SPLITS, _PROGRAMS // (tokens * kv_heads)))
    crowd = splits == 1
    out = q.new_empty(q.shape)
    parts = out if crowd else q.new_empty((tokens, heads, splits, head_dim), dtype=torch.float32)
    masses = q.new_empty((tokens, heads, splits), dtype=torch.float32)
    scale = softmax.LOG2_E.value / math.sqrt(head_dim)
    data = q, cache, table, parts, masses, q.stride(0), cache.stride(1), table.stride(0), scale
    shape = {"GROUP": group, "DIM": head_dim, "PAGE": PAGE, "BLOCK": block, **chained(q.device)}
    # Stages of float32 would not fit in a consumer card's shared memory.
    unstaged = {"num_stages": 1} if q.itemsize > 2 else {}
    # Where a sequence's opening sees all of itself, no two have the same keys to share.
    if crowd and openings is None:
        _attend_to_prefixes[min(tokens, _SHARING_PROGRAMS), kv_heads](
            *data,
            *(places.slots, places.prefixes, places.sharers, places.tile_firsts),
            *(places.tile_counts, tokens),
            ROWS=triton.next_power_of_2(SHARING_TOKENS * group),
            **shape | _SHARING | unstaged,
        )
    _attend[tokens, kv_heads, splits](
        *data,
        *(places.slots, places.positions, places.prefixes, openings),
        ROWS=max(16, triton.next_power_of_2(group)),
        RESUME=crowd,
        **shape | (_CROWD if crowd else _FEW) | unstaged,
    )
    if not crowd:
        sizes = splits, head_dim, _MAX_SPLITS, block
        _merge[(tokens * heads,)](parts, masses, out, *sizes, num_warps=1, **chained(q.device))
    return out


@triton.jit(do_not_specialize=["tokens"])
def _attend_to_prefixes(
    q: tl.tensor, cache: tl.tensor, table: tl.tensor, out: tl.tensor, masses: tl.tensor,
    q_stride: tl.tensor, head_stride: tl.tensor, table_stride: tl.tensor, scale: tl.tensor,
    slots: tl.tensor, prefixes: tl.tensor, sharers: tl.tensor, tile_firsts: tl.tensor,
    tile_counts: tl.tensor, tokens: tl.tensor,
    GROUP: tl.constexpr, DIM: tl.constexpr, PAGE: tl.constexpr, ROWS: tl.constexpr,
    BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    tile, group, groups = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    row, column = tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    head = group * GROUP + row % GROUP
    keys = cache + group.to(tl.int64) * head_stride + tl.arange(0, PAGE)[:, None] * DIM + column
    values = keys + groups.to(tl.int64) * head_stride
    count = tl.load(tile_counts + tile)
    await_previous(CHAIN)
    release_next(CHAIN)
    while count > 0:
        members = sharers + tl.load(tile_firsts + tile)
        leader, real = tl.load(members), row // GROUP < count
        token = tl.load(members + row // GROUP, mask=real, other=0)
        pages, length = table + tl.load(slots + leader) * table_stride, tl.load(prefixes + leader)
        inside = real[:, None] & (column < DIM)
        queries = tl.load(q + (token * q_stride + head * DIM)[:, None] + column, inside, 0.0)
        peak, mass, mixed = softmax.start(ROWS, BLOCK)
        for index in range(tl.cdiv(length, PAGE)):
            base = tl.load(pages + index) * (PAGE * DIM)
            seen = index * PAGE + tl.arange(0, PAGE) < length
            written = seen[:, None] & (column < DIM)
            key, value = tl.load(keys + base, written, 0.0), tl.load(values + base, written, 0.0)
            peak, mass, mixed = softmax.take_in(
                queries, key, value, seen[None, :], scale, peak, mass, mixed, "ieee"
            )
        place = token * groups * GROUP + head
        tl.store(out + place[:, None] * DIM + column, mixed / mass[:, None], mask=inside)
        tl.store(masses + place, peak + tl.log2(mass), mask=real)
        tile += tl.num_programs(0)
        count = tl.load(tile_counts + tile, mask=tile < tokens, other=0)


@triton.jit
def _attend(
    q: tl.tensor, cache: tl.tensor, table: tl.tensor, out: tl.tensor, masses: tl.tensor,
    q_stride: tl.tensor, head_stride: tl.tensor, table_stride: tl.tensor, scale: tl.tensor,
    slots: tl.tensor, positions: tl.tensor, prefixes: tl.tensor, openings: tl.tensor,
    GROUP: tl.constexpr, DIM: tl.constexpr, PAGE: tl.constexpr, ROWS: tl.constexpr,
    BLOCK: tl.constexpr, KEYS: tl.constexpr, RESUME: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Up to ``RUN`` neighbours of one sequence share a tile, which the first of them computes."""
    release_next(CHAIN)
    RUN: tl.constexpr = ROWS // GROUP
    first, group, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    tokens, groups, splits = tl.num_programs(0), tl.num_programs(1), tl.num_programs(2)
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
    place = (token * groups * GROUP + head) * splits + split
    inside = real[:, None] & (column < DIM)
    keys = cache + group.to(tl.int64) * head_stride + tl.arange(0, KEYS)[:, None] * DIM + column
    values = keys + groups.to(tl.int64) * head_stride
    await_previous(CHAIN)

    queries = tl.load(q + (token * q_stride + head * DIM)[:, None] + column, mask=inside, other=0.0)
    if RESUME:
        resumed, block = real & (prefix > 0), own // KEYS
        peak, mass = tl.load(masses + place, resumed, softmax.NO_PEAK), resumed.to(tl.float32)
        partial = out + place[:, None] * DIM + column
        mixed = tl.load(partial, inside & (prefix > 0), 0.0).to(tl.float32)
    else:
        block = split
        peak, mass, mixed = softmax.start(ROWS, BLOCK)
    for index in range(block, tl.cdiv(length, KEYS), splits):
        page = tl.load(table + slot * table_stride + index * KEYS // PAGE)
        base = (page * (PAGE // KEYS) + index % (PAGE // KEYS)) * (KEYS * DIM)
        seen = index * KEYS + tl.arange(0, KEYS)
        held = (seen < length) & ((seen < prefix) | (seen >= own))
        written = held[:, None] & (column < DIM)
        key, value = tl.load(keys + base, written, 0.0), tl.load(values + base, written, 0.0)
        visible = held[None, :] & (seen[None, :] <= position[:, None])
        peak, mass, mixed = softmax.take_in(
            queries, key, value, visible, scale, peak, mass, mixed, "ieee"
        )

    mass = tl.maximum(mass, 1e-30)  # a split may have had no page
    tl.store(out + place[:, None] * DIM + column, mixed / mass[:, None], mask=inside)
    if not RESUME:
        tl.store(masses + place, peak + tl.log2(mass), mask=real)


@triton.jit(do_not_specialize=["splits"])
def _merge(
    parts: tl.tensor, masses: tl.tensor, out: tl.tensor, splits: tl.tensor,
    DIM: tl.constexpr, SPLITS: tl.constexpr, BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    release_next(CHAIN)
    head, split, column = tl.program_id(0), tl.arange(0, SPLITS), tl.arange(0, BLOCK)
    place = head * splits + split
    inside = (split[:, None] < splits) & (column[None, :] < DIM)
    await_previous(CHAIN)
    mass = tl.load(masses + place, mask=split < splits, other=-float("inf"))
    part = tl.load(parts + place[:, None] * DIM + column[None, :], mask=inside, other=0.0)
    share = tl.exp2(mass - tl.max(mass))
    merged = tl.sum(part * share[:, None], 0) / tl.sum(share)
    tl.store(out + head * DIM + column, merged, mask=column < DIM)
