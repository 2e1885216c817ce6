"""The plain torch back end: the readable reference, and the fallback on any device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.networks.layers import Clamp, Elu, Gate, Gelu, LeakyRelu, SwiGlu, Tanh, TanhGelu
from ...runtime.networks.ops import INPUT, AttentionOp, DepthwiseOp, NormOp, Op, Value, View
from ...runtime.networks.program import Program
from ...runtime.networks.tensors import on_device
from ..decoder import Finished, Pending, Samples
from ..geometry import Geometry
from .base import Backend, ChunkRequest

# Libraries sum a product of very few rows in another order, and a Piper voice's flow magnifies
# that difference to 2e-5 of the peak.
_FEWEST_ROWS = 16


class _Weights(NamedTuple):
    """An op's, on the device."""

    taps: Tensor
    bias: Tensor
    snake: list[Tensor]

    @classmethod
    def of(cls, op: Op, device: torch.device) -> "_Weights":
        taps, bias, *snake = (on_device(x, device) for x in (op.weight, op.bias, *(op.snake or ())))
        return cls(taps, bias, snake)


class PlainBackend(Backend):
    name = "torch"
    exact = False

    def __init__(self, program: Program, geometry: Geometry, device: torch.device) -> None:
        super().__init__(program, geometry)
        self._device = device
        self._weights = [_Weights.of(op, device) for op in program.ops]
        self._tables = on_device(program.lookup.tables, device) if program.lookup else None
        self._key_offsets = {
            node: self.reserve(2 * op.lookback * op.columns)
            for node, op in program.nodes()
            if op.lookback
        }

    def new_ring(self, like: Tensor | None = None) -> Tensor:
        return torch.zeros(self.ring_size, device=self._device) if like is None else like.clone()

    @torch.no_grad()
    def run(self, chunks: Sequence[ChunkRequest]) -> Pending:
        plans = zip(chunks, *(rows.tolist() for rows in self.plan(chunks)), strict=True)
        return Finished([self._decode(*plan) for plan in plans])

    def _decode(
        self, chunk: ChunkRequest, origin: list[int], start: list[int], stop: list[int]
    ) -> Samples:
        held = {INPUT: self._embed(chunk.frame_range(origin[0], stop[0]).copy())}

        def steps(view: View, first: int, end: int) -> Tensor:
            """Outside the stream every layer reads zeros, as in a one-shot decode."""
            node = view.value.node
            low = min(max(first, 0), end)
            high = max(min(end, chunk.length * self.program.rates[node]), low)
            base = self.first_step(node, origin[node])
            rows, channels = held[view.value], self.program.channels(node)
            inside = rows.view(-1, channels).narrow(0, low - base if high > low else 0, high - low)
            if view.width < channels:
                inside = inside.narrow(1, view.start, view.width)
            if (low, high) == (first, end):
                return inside
            return F.pad(inside, (0, 0, low - first, end - high))

        for node, op in self.program.nodes():
            first, end, weights = start[node], stop[node], self._weights[node - 1]
            y = weights.bias.new_empty(0, op.columns)
            if first < end:
                source = steps(op.source, first + op.first_tap, end + op.last_tap)
                match op:
                    case AttentionOp():
                        y = _attend(op, source, first, self._kept_keys(chunk.ring, node, op))
                    case NormOp():
                        y = _normalize(op, source)
                    case _:
                        addends = [steps(view, first, end) for view in op.addends]
                        y = _convolve(op, weights, source, addends, chunk.speaker)
            for value in self.program.stored(node):
                rows = _activate(op, weights, y) if value.activated else y
                if chunk.ring is not None:
                    rows = self._through_ring(chunk.ring, value, rows, origin[node], first)
                held[value] = rows
            held = {v: rows for v, rows in held.items() if self.program.last_reader[v] > node}
        if chunk.heard_from:
            return np.zeros(chunk.stop - chunk.first, np.float32)
        return steps(View(self.program.output, 0, 1), chunk.first, chunk.stop)[:, 0].numpy(
            force=True
        )

    def _embed(self, frames: object) -> Tensor:
        x = torch.as_tensor(frames, device=self._device)
        if self._tables is None:
            return x
        return self._tables[torch.arange(len(self._tables), device=self._device), x].sum(dim=1)

    def _kept_keys(self, ring: Tensor | None, node: int, op: AttentionOp) -> Tensor:
        """[keys or values, head, step, channel], ending with the newest step."""
        assert ring is not None
        region = ring[self._key_offsets.get(node, 0) :][: 2 * op.lookback * op.columns]
        return region.view(2, op.heads, op.lookback, op.head_width)

    def _through_ring(
        self, ring: Tensor, value: Value, new: Tensor, origin: int, start: int
    ) -> Tensor:
        """Put the remembered rows ``origin:start`` before the new ones, and remember the last."""
        capacity, columns = int(self.geometry.ring_rows[value.node]), new.shape[1]
        if not capacity:
            return new
        ring = ring[self.ring_offsets[value] :][: capacity * columns].view(capacity, columns)
        # The ring ends with its newest row.
        rows = torch.cat([ring[capacity - (start - origin) :], new])
        ring[max(capacity - len(rows), 0) :] = rows[-capacity:]
        return rows


def _convolve(
    op: Op, weights: _Weights, source: Tensor, addends: Sequence[Tensor], speaker: int
) -> Tensor:
    """One op before its activation. ``source`` already holds the context on both sides."""
    rows = len(source) - (op.taps - 1) * op.dilation
    if rows < _FEWEST_ROWS:
        source = F.pad(source, (0, 0, 0, _FEWEST_ROWS - rows))
    height = max(rows, _FEWEST_ROWS)
    first, *others = weights.taps.unbind()
    bias = weights.bias[speaker if len(op.bias) > 1 else 0]
    begin, add = torch.addmm, Tensor.addmm_
    if isinstance(op, DepthwiseOp):
        source, begin, add = source.tile(op.phases), torch.addcmul, Tensor.addcmul_  # type: ignore[assignment]
    y = begin(bias, source.narrow(0, 0, height), first)
    for tap, weight in enumerate(others, start=1):
        add(y, source.narrow(0, tap * op.dilation, height), weight)
    if rows < height:
        y = y[:rows]
    match op.gate:
        case Gate():
            y = y[:, : op.columns].tanh() * y[:, op.columns :].sigmoid()
        case SwiGlu():
            y = F.silu(y[:, : op.columns]) * y[:, op.columns :]
    for addend in addends:
        y += addend
    return y if op.scale == 1 else y * op.scale


def _normalize(op: NormOp, x: Tensor) -> Tensor:
    if op.centres:
        x = x - x.mean(dim=1, keepdim=True)
    return x * (x.square().mean(dim=1, keepdim=True) + op.epsilon).rsqrt()


def _attend(op: AttentionOp, source: Tensor, first: int, kept: Tensor) -> Tensor:
    """The rows from ``first`` on. Their keys and values take the place of the oldest ``kept``."""
    rows, device = len(source), source.device
    positions = np.arange(first, first + rows).astype(np.int32)
    angles = positions[:, None] * op.turns * (np.pi / 2**31)
    cosine, sine = (on_device(wave(angles), device) for wave in (np.cos, np.sin))
    packed = source.reshape(rows, 3, op.heads, -1).permute(1, 2, 0, 3)
    even, odd = packed[:2, ..., ::2], packed[:2, ..., 1::2]
    rotated = torch.stack([even * cosine - odd * sine, even * sine + odd * cosine], -1).flatten(-2)
    known = torch.cat([kept, torch.stack([rotated[1], packed[2]])], dim=2)
    kept[:] = known[:, :, rows:]
    keys, values = known[:, :, max(op.lookback - first, 0) :]
    steps = torch.arange(keys.shape[1], device=device)
    distance = steps[-rows:, None] - steps
    visible = (distance >= 0) & (distance < op.window)
    mixed = F.scaled_dot_product_attention(rotated[0], keys, values, visible, scale=1.0)
    return mixed.transpose(0, 1).reshape(rows, op.columns)


def _activate(op: Op, weights: _Weights, x: Tensor) -> Tensor:
    if weights.snake:
        alpha, gain = weights.snake
        return x + gain * (alpha * x).sin().square()
    match op.activation:
        case LeakyRelu(slope):
            return F.leaky_relu(x, slope)
        case Tanh():
            return x.tanh()
        case Elu():
            return F.elu(x)
        case Gelu():
            return F.gelu(x)
        case TanhGelu():
            return F.gelu(x, approximate="tanh")
        case Clamp():
            return x.clamp(-1, 1)
    return x
