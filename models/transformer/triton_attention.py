"""Causal grouped-query attention over paged keys, for prompts and single tokens alike."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from .pages import PAGE
from .triton_chain import await_previous, chained, release_next

_MAX_SPLITS = 8
_PROGRAMS = 256  # about two for each multiprocessor


def attend(q: Tensor, cache: Tensor, table: Tensor, slots: Tensor, positions: Tensor) -> Tensor:
    """The twin of ``PagedAttention``'s loop. The rows of padding tokens are left unwritten."""
    tokens, heads, head_dim = q.shape
    kv_heads = cache.shape[1]
    group = heads // kv_heads
    # A few tokens cannot fill the device, so their pages are shared out among more programs.
    splits = max(1, min(_MAX_SPLITS, _PROGRAMS // (tokens * kv_heads)))
    block = max(16, triton.next_power_of_2(head_dim))
    out = q.new_empty(q.shape)
    parts = (
        q.new_empty((tokens, heads, splits, head_dim), dtype=torch.float32) if splits > 1 else out
    )
    masses = q.new_empty((tokens, heads, splits), dtype=torch.float32) if splits > 1 else None
    _attend[tokens, kv_heads, splits](
        q,
        cache,
        table,
        slots,
        positions,
        parts,
        masses,
        q.stride(0),
        cache.stride(1),
        table.stride(0),
        math.log2(math.e) / math.sqrt(head_dim),
        GROUP=group,
        DIM=head_dim,
        PAGE=PAGE,
        ROWS=max(16, triton.next_power_of_2(group)),
        BLOCK=block,
        num_stages=3 if q.itemsize == 2 else 1,
        **chained(q.device),
    )
    if splits > 1:
        _merge[(tokens * heads,)](
            parts,
            masses,
            out,
            splits,
            head_dim,
            _MAX_SPLITS,
            block,
            num_warps=1,
            **chained(q.device),
        )
    return out


@triton.jit
def _attend(
    q: tl.tensor, cache: tl.tensor, table: tl.tensor, slots: tl.tensor, positions: tl.tensor,
    out: tl.tensor, masses: tl.tensor, q_stride: tl.tensor, head_stride: tl.tensor,
    table_stride: tl.tensor, scale: tl.tensor,
    GROUP: tl.constexpr, DIM: tl.constexpr, PAGE: tl.constexpr, ROWS: tl.constexpr,
    BLOCK: tl.constexpr, CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Up to ``RUN`` neighbours of one sequence share a tile, which the first of them computes."""
    release_next(CHAIN)
    RUN: tl.constexpr = ROWS // GROUP
    first, group, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    tokens, groups, splits = tl.num_programs(0), tl.num_programs(1), tl.num_programs(2)
    slot, start = tl.load(slots + first).to(tl.int32), tl.load(positions + first).to(tl.int32)
    follows = (tl.load(slots + tl.maximum(first - 1, 0)) == slot) & (start % RUN != 0)
    if (first > 0) & (follows | (slot == 0)):
        return

    row, column = tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    token, position = first + row // GROUP, start + row // GROUP
    real = (row // GROUP < RUN - start % RUN) & (token < tokens)
    real &= tl.load(slots + token, mask=real, other=-1) == slot
    length = tl.max(tl.where(real, position, 0)) + 1
    head = group * GROUP + row % GROUP
    inside = real[:, None] & (column < DIM)
    keys = cache + group.to(tl.int64) * head_stride + tl.arange(0, PAGE)[:, None] * DIM + column
    values = keys + groups.to(tl.int64) * head_stride
    await_previous(CHAIN)

    queries = tl.load(q + (token * q_stride + head * DIM)[:, None] + column, mask=inside, other=0.0)
    peak = tl.full((ROWS,), -1e30, tl.float32)
    mass = tl.zeros((ROWS,), tl.float32)
    mixed = tl.zeros((ROWS, BLOCK), tl.float32)
    for index in range(split, tl.cdiv(length, PAGE), splits):
        base = tl.load(table + slot * table_stride + index) * (PAGE * DIM)
        seen = index * PAGE + tl.arange(0, PAGE)
        written = (seen[:, None] < length) & (column < DIM)
        key = tl.load(keys + base, mask=written, other=0.0)
        scores = tl.dot(queries, tl.trans(key), input_precision="ieee") * scale
        scores = tl.where(seen[None, :] <= position[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        value = tl.load(values + base, mask=written, other=0.0)
        mixed = tl.dot(
            weights.to(value.dtype), value, mixed * fade[:, None], input_precision="ieee"
        )
        peak, mass = new_peak, mass * fade + tl.sum(weights, 1)

    place = (token * groups * GROUP + head) * splits + split
    mass = tl.maximum(mass, 1e-30)  # a split may have had no page
    tl.store(out + place[:, None] * DIM + column, mixed / mass[:, None], mask=inside)
    if masses is not None:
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
