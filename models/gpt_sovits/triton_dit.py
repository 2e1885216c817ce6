"""Fused twins of ``dit_ops``. They read the plan on the device, so a CUDA graph can hold them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...runtime.kernels.cuda.triton_fitting import Fitted
from ...runtime.transformer.documents import TILE
from ...runtime.transformer.triton_documents import attend
from ...runtime.transformer.triton_matmul import Finish, multiply
from .dit_ops import EPSILON, DitOps, Grouped, Update

_TURNED_FRAMES = 16


class TritonDitOps(DitOps):
    """The rows of padding may be left unwritten."""

    def convolve(self, x: Tensor, layer: Grouped) -> Tensor:
        groups, taps, size, _ = layer.weight.shape
        out = torch.empty_like(x)
        _convolve[groups, len(self._tiles)](
            *(x, layer.weight, layer.bias, out, self._tiles),
            WIDTH=x.shape[1],
            SIZE=size,
            TAPS=taps,
            ROWS=TILE,
            BLOCK=max(16, triton.next_power_of_2(size)),
            num_stages=3 if x.itemsize == 2 else 1,
        )
        return out

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return multiply(x, weight, x.dtype, bias=bias)

    def expand(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return multiply(x, weight, x.dtype, bias=bias, finish=Finish(_gelu, ()))

    def modulate(
        self, hidden: Tensor, update: Update | None, shift: Tensor, scale: Tensor
    ) -> Tensor:
        out, width = torch.empty_like(hidden, dtype=shift.dtype), hidden.shape[1]
        values, gate = update or (None, None)
        _modulate[(len(hidden),)](
            *(hidden, values, gate, shift, scale, out, self._places, shift.stride(0), EPSILON),
            WIDTH=width,
            BLOCK=triton.next_power_of_2(width),
        )
        return out

    def attend(self, qkv: Tensor, turns: Tensor) -> Tensor:
        frames, _, heads, head_dim = qkv.shape
        _turn[triton.cdiv(frames, _TURNED_FRAMES), 2](
            *(qkv, turns, self._places, frames),
            WIDTH=heads * head_dim,
            DIM=head_dim,
            ROWS=_TURNED_FRAMES,
        )
        q, k, v = qkv.unbind(1)
        return attend(q, k, v, self._tiles)


@Fitted
@triton.jit
def _convolve(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, out: tl.tensor, tiles: tl.tensor,
    WIDTH: tl.constexpr, SIZE: tl.constexpr, TAPS: tl.constexpr, ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    group, tile = tl.program_id(0), tiles + 3 * tl.program_id(1)
    start, first, stop = tl.load(tile), tl.load(tile + 1), tl.load(tile + 2)
    if start < stop:
        rows, lane = start + tl.arange(0, ROWS)[:, None], tl.arange(0, BLOCK)
        inside, columns = lane[None, :] < SIZE, group * SIZE + lane[None, :]
        entries = weight + (group * TAPS * SIZE + lane[:, None]) * SIZE + lane[None, :]
        total = tl.zeros([ROWS, BLOCK], tl.float32)
        for tap in range(TAPS):
            steps = rows + tap - TAPS // 2
            own = (steps >= first) & (steps < stop) & inside
            matrix = tl.load(entries + tap * SIZE * SIZE, inside & (lane[:, None] < SIZE), 0.0)
            values = tl.load(x + steps * WIDTH + columns, own, 0.0)
            total = tl.dot(values, matrix, total, input_precision="ieee")
        total += tl.load(bias + columns, inside, 0.0)
        # Mish's tanh(log(1 + e)) is a ratio of polynomials in e. From 20 on it rounds to one.
        grown = tl.exp(tl.minimum(total, 20.0))
        grown *= grown + 2
        tl.store(
            out + rows * WIDTH + columns, total * (grown / (grown + 2)), (rows < stop) & inside
        )


@triton.jit
def _gelu(
    x: tl.tensor, token: tl.tensor, column: tl.tensor, real: tl.tensor, arguments: tl.tuple
) -> tl.tensor:
    """The tanh form, written with the sigmoid: (1 + tanh(y)) / 2 is sigmoid(2 y)."""
    return x * tl.sigmoid(x * (1.5957691216057308 + 0.07135481627260025 * x * x))


@triton.jit
def _modulate(
    hidden: tl.tensor, values: tl.tensor, gate: tl.tensor, shift: tl.tensor, scale: tl.tensor,
    out: tl.tensor, places: tl.tensor, stride: tl.tensor, epsilon: tl.tensor,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """``gate``, ``shift`` and ``scale`` all have ``stride`` between one document and the next."""
    frame, column = tl.program_id(0), tl.arange(0, BLOCK)
    inside, at = column < WIDTH, frame * WIDTH + column
    own = tl.load(places + 2 * frame) * stride + column
    x = tl.load(hidden + at, inside, 0.0)
    if values is not None:
        x += tl.load(values + at, inside, 0.0).to(tl.float32) * tl.load(gate + own, inside, 0.0)
        tl.store(hidden + at, x, inside)
    centred = tl.where(inside, x - tl.sum(x) / WIDTH, 0.0)
    normed = centred * tl.rsqrt(tl.sum(centred * centred) / WIDTH + epsilon)
    factor = 1 + tl.load(scale + own, inside, 0.0).to(tl.float32)
    tl.store(out + at, normed * factor + tl.load(shift + own, inside, 0.0), inside)


@triton.jit(do_not_specialize=["frames"])
def _turn(
    qkv: tl.tensor, turns: tl.tensor, places: tl.tensor, frames: tl.tensor,
    WIDTH: tl.constexpr, DIM: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """The second axis of the grid is queries, then keys."""
    frame, column = (
        tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None],
        tl.arange(0, DIM)[None, :],
    )
    real = frame < frames
    at = qkv + (3 * frame + tl.program_id(1)) * WIDTH + column
    turn = tl.load(turns + tl.load(places + 2 * frame + 1, real, 0) * DIM + column)
    cos, sin = tl.split(tl.reshape(turn, [ROWS, DIM // 2, 2]))
    even, odd = tl.split(tl.reshape(tl.load(at, real, 0.0).to(tl.float32), [ROWS, DIM // 2, 2]))
    turned = tl.join(even * cos - odd * sin, odd * cos + even * sin)
    tl.store(at, tl.reshape(turned, [ROWS, DIM]), real)
