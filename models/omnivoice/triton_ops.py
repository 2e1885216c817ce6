"""Fused twins of ``ops``. They read the plan on the device, so a CUDA graph can hold them."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..transformer.triton_chain import await_previous, chained, release_next
from .packing import TILE, Packing


class TritonStepOps:
    """For one pass, whose plan may have padding."""

    def __init__(self, packing: Packing) -> None:
        self._tiles = packing.tiles

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """The rows of padding are left unwritten."""
        _, heads, dim = q.shape
        out = q.new_empty(q.shape)
        _attend[heads, len(self._tiles)](
            *(q, k, v, out, self._tiles),
            STRIDE=q.stride(0),  # all three are slices of one projection
            HEADS=heads,
            GROUP=heads // k.shape[1],
            DIM=dim,
            SCALE=math.log2(math.e) / math.sqrt(dim),
            QUERIES=TILE,
            KEYS=32,
            WIDTH=max(16, triton.next_power_of_2(dim)),
            num_stages=3 if q.itemsize == 2 else 1,  # within consumer cards' 99 KB of shared memory
            **chained(q.device),
        )
        return out

    def predict(self, logits: Tensor, mask: int) -> tuple[Tensor, Tensor]:
        """Float32 logits exist only in registers."""
        codes = logits.new_empty(logits.shape[:-1], dtype=torch.int32)
        confidences = torch.empty_like(codes, dtype=torch.float32)
        frames, codebooks, classes = logits.shape
        _predict[(frames,)](
            *(logits, codes, confidences),
            CODEBOOKS=codebooks,
            CLASSES=classes,
            MASK=mask,
            HEIGHT=triton.next_power_of_2(codebooks),
            WIDTH=triton.next_power_of_2(classes),
            num_warps=8,
        )
        return codes, confidences


@triton.jit
def _attend(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, tiles: tl.tensor,
    STRIDE: tl.constexpr, HEADS: tl.constexpr, GROUP: tl.constexpr, DIM: tl.constexpr,
    SCALE: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr,
    CHAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Tiles start at their document's start, so a sum's order never depends on the packing."""
    release_next(CHAIN)
    head, tile = tl.program_id(0), tiles + 3 * tl.program_id(1)
    start, first, stop = tl.load(tile), tl.load(tile + 1), tl.load(tile + 2)
    await_previous(CHAIN)
    if start < stop:
        rows = start + tl.arange(0, QUERIES)[:, None]
        dims = tl.arange(0, WIDTH)[None, :]
        own = (rows < stop) & (dims < DIM)
        query = tl.load(q + rows * STRIDE + head * DIM + dims, mask=own, other=0.0)
        peak = tl.full([QUERIES], float("-inf"), tl.float32)
        total = tl.zeros([QUERIES], tl.float32)
        mixed = tl.zeros([QUERIES, WIDTH], tl.float32)
        for block in range(first, stop, KEYS):
            others = block + tl.arange(0, KEYS)
            places = others[:, None] * STRIDE + head // GROUP * DIM + dims
            inside = (others[:, None] < stop) & (dims < DIM)
            key = tl.load(k + places, mask=inside, other=0.0)
            value = tl.load(v + places, mask=inside, other=0.0)
            scores = tl.dot(query, tl.trans(key), input_precision="ieee") * SCALE
            scores = tl.where(others[None, :] < stop, scores, float("-inf"))
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights = tl.exp2(scores - new_peak[:, None])
            decay = tl.exp2(peak - new_peak)
            total = total * decay + tl.sum(weights, 1)
            mixed *= decay[:, None]
            mixed = tl.dot(weights.to(value.dtype), value, mixed, input_precision="ieee")
            peak = new_peak
        tl.store(out + (rows * HEADS + head) * DIM + dims, mixed / total[:, None], mask=own)


@triton.jit
def _predict(
    logits: tl.tensor, codes: tl.tensor, confidences: tl.tensor,
    CODEBOOKS: tl.constexpr, CLASSES: tl.constexpr, MASK: tl.constexpr, HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    cells = tl.program_id(0) * CODEBOOKS + tl.minimum(tl.arange(0, HEIGHT), CODEBOOKS - 1)
    classes = tl.arange(0, WIDTH)[None, :]
    places = logits + cells[:, None] * CLASSES + classes
    rows = tl.load(places, mask=classes < CLASSES, other=float("-inf")).to(tl.float32)
    rows -= tl.max(rows, 1, keep_dims=True)
    best, code = tl.max(tl.where(classes == MASK, float("-inf"), rows), 1, return_indices=True)
    tl.store(codes + cells, code)
    tl.store(confidences + cells, best - tl.log(tl.sum(tl.exp(rows), 1)))
