"""Binds a program to the Triton kernels, and holds the device memory that they share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from triton import cdiv, next_power_of_2

from ...runtime.kernels.cuda import triton_rows as by_row
from ...runtime.kernels.cuda import triton_scratch as scratch
from ...runtime.kernels.cuda.card import card_of
from ...runtime.kernels.cuda.packing import pack_activation, pack_matrix
from ...runtime.kernels.cuda.tiles import Tile, Unit, group_ops, half_tile, precise_tile
from ...runtime.kernels.cuda.triton_chain import chained
from ...runtime.kernels.cuda.triton_conv import Matrix, convolve
from ...runtime.kernels.cuda.triton_scratch import MOST_STREAMS, Held
from ...runtime.kernels.cuda.triton_windowed import QUERIES, attend
from ...runtime.networks.ops import (
    INPUT,
    MAX_ADDENDS,
    AttentionOp,
    DepthwiseOp,
    NormOp,
    Value,
    View,
)
from ...runtime.networks.program import Program
from ...runtime.networks.tensors import on_device
from ..geometry import Ints, Rows
from .base import Backend

_PROGRAMS_PER_CORE = 4
_RING_BLOCK, _DEPTHWISE_BLOCK = 2048, 1024


class _Size(NamedTuple):
    """Batches of up to so many frames."""

    frames: int
    streams: int
    most_rows: Ints  # by node
    # By node: each stream's rows are counted up to a multiple of this.
    alignments: Ints


# It must not refer to an op, which would keep the op's weights in the host's memory.
_Launch = Callable[[_Size], object]


def _block(width: int) -> int:
    """A product needs 16 channels, and numbers are rounded to float16 in pairs."""
    return int(max(next_power_of_2(width), 16))


class Launches:
    """A batch is read from ``order``, and its audio is left in ``samples``.

    The order is the batch's table, each stream's rows and the frames, so that they are one upload.
    """

    def __init__(
        self,
        program: Program,
        backend: Backend,
        sizes: Sequence[int],
        device: torch.device,
        *,
        half: bool,
    ) -> None:
        self._program, self._backend, self._device = backend.program, backend, device
        self._half, self._card, geometry = half, card_of(device), backend.geometry
        self._sizes = {frames: self._size(frames) for frames in sizes}
        nodes, rows = len(program.rates), self._sizes[sizes[-1]].most_rows
        numbers = rows * geometry.phases * [program.channels(node) for node in range(nodes)]
        units, launched = group_ops(program, half=half)
        slots, width = launched.slots(), scratch.WIDTH.value
        new, plane = partial(torch.zeros, device=device), cdiv(int(numbers.max()), 16) * 16
        planes = new(max(slots.values()) + 1, 1 if half else 2, plane, dtype=torch.float16)
        self._planes = {value: planes[slot] for value, slot in slots.items()}

        self.rows_at = 2 * scratch.BATCH_FIELDS * width
        self.frames_at = self.rows_at + len(Rows._fields) * MOST_STREAMS * nodes
        frame_width = len(program.lookup.tables) if program.lookup else program.input_width
        self.order = new(self.frames_at + rows[0] * frame_width, dtype=torch.int32)
        self.samples = new(numbers[program.output.node])
        self._batch = self.order[: self.rows_at].view(torch.int64)
        self._table = new(nodes, scratch.FIELDS.value, width, dtype=torch.int32)

        # Each with whether only rings need it.
        self._steps = [(False, self._embedding(program))]
        for unit in units:
            self._steps.append((False, self._bind(unit)))
            if geometry.ring_rows[unit.node]:
                self._steps.append((True, self._exchange(unit)))
        constants = geometry.phases, geometry.shifts, geometry.rates
        self._nodes = {
            frames: torch.tensor(np.stack([*constants, size.alignments], 1), device=device).int()
            for frames, size in self._sizes.items()
        }

    def run(self, frames: int, rings: bool) -> None:
        """``frames`` is one of the sizes, and no fewer than the batch has."""
        size, rows = self._sizes[frames], self.order[self.rows_at :]
        scratch.lay_out[(len(self._table),)](self._batch, rows, self._nodes[frames], self._table)
        for only_for_rings, launch in self._steps:
            if rings or not only_for_rings:
                launch(size)
        output = self._program.output
        count = size.most_rows[output.node] * self._backend.geometry.phases[output.node]
        torch.sum(self._planes[output][:, :count], 0, dtype=torch.float32, out=self.samples[:count])

    def _size(self, frames: int) -> _Size:
        streams, most_rows = min(frames, MOST_STREAMS), self._backend.geometry.most_rows
        rows = most_rows(frames) + (streams - 1) * most_rows(0)
        return _Size(frames, streams, rows, np.ones_like(rows))

    def _held(self, view: View | Value) -> Held:
        value, start = (view.value, view.start) if isinstance(view, View) else (view, 0)
        planes, channels = self._planes[value], self._program.channels(value.node)
        plane = None if self._half else planes.stride(0)
        return Held(planes[0, start:], plane, self._table[value.node], channels)

    def _programs(self, size: _Size, node: int, rows: int = 1, panels: int = 1) -> int:
        """Each takes tiles of so many rows until none is left."""
        tiles = cdiv(int(size.most_rows[node]), rows) * panels
        is_interpreted = self._device.type != "cuda"
        return int(min(tiles, self._card.cores * (1 if is_interpreted else _PROGRAMS_PER_CORE)))

    def _bind(self, unit: Unit) -> _Launch:
        match unit.first:
            case AttentionOp() as op:
                return self._attention(unit.node, op)
            case NormOp() as op:
                return self._norm(unit.node, op)
            case DepthwiseOp() as op:
                return self._depthwise(unit.node, op)
        rate = self._program.rates[unit.first.source.value.node]
        tiles = {
            frames: half_tile(unit, rate, frames, self._card)
            if self._half
            else precise_tile(unit, rate)
            for frames in self._sizes
        }
        return self._convolution(unit, tiles)

    def _embedding(self, program: Program) -> _Launch:
        """It is not chained, so the table is whole before any later kernel begins."""
        frames, out = self.order[self.frames_at :], self._held(INPUT)
        if program.lookup:
            codebooks, entries, _ = program.lookup.tables.shape
            given: tuple[object, ...] = (
                frames,
                on_device(program.lookup.tables, self._device),
                entries,
                out,
                codebooks,
            )
        else:
            given = frames.view(torch.float32), None, None, out, 0
        block = _block(out.channels)
        return lambda size: by_row.embed[(self._programs(size, 0),)](*given, block)

    def _convolution(self, unit: Unit, tiles: dict[int, Tile]) -> _Launch:
        (node, first, last), device = unit, self._device
        (_, channels, columns), gate = first.weight.shape, first.gate_code
        depth = max(cdiv(channels, tile.depth) * tile.depth for tile in tiles.values())
        width = max(cdiv(columns, tile.width) * tile.width for tile in tiles.values())
        matrix = pack_matrix(first, depth, width, device, half=self._half)
        inner, mixer = None, Matrix()
        if first is not last:
            inner = pack_activation(first, width, device)
            mixer = pack_matrix(last, width, width, device, half=self._half)
        stored = {value.activated: self._held(value) for value in self._program.stored(node)}
        addends = [*map(self._held, last.addends), Held(), Held()][:MAX_ADDENDS]
        given = (
            *(self._batch, self._table[node], self._held(first.source)),
            *(first.taps, first.first_tap, first.dilation, matrix, inner, mixer, *addends),
            *(None if last.scale == 1 else last.scale, pack_activation(last, width, device)),
            *(stored.get(False, Held()), stored.get(True, Held()), last.columns),
        )
        for frames, tile in tiles.items():
            self._sizes[frames].alignments[node] = tile.rows if tile.aligned else 1

        def launch(size: _Size) -> None:
            tile = tiles[size.frames]
            panels = cdiv(columns, tile.width)
            convolve[(self._programs(size, node, tile.rows, panels),)](
                *(*given, panels, gate, channels),
                *(tile.rows, tile.columns, tile.more_columns, tile.depth),
                ALIGNED=tile.aligned,
                # Only stacks with attention are deep enough for the drift to near 1e-4 of the peak.
                SHORT_SUMS=self._program.attends and not self._half,
                num_stages=tile.stages,
                num_warps=tile.warps,
                maxnreg=tile.registers,
                # Where batches differ in their tiles, the compiler could round each differently.
                enable_fp_fusion=not self._half,
                **chained(device),
            )

        return launch

    def _attention(self, node: int, op: AttentionOp) -> _Launch:
        slots, heads = op.lookback + QUERIES.value, op.heads
        offset = self._backend.reserve(2 * slots * op.columns)
        turns = torch.from_numpy(op.turns).to(self._device)
        given = (
            self._batch,
            self._held(op.source),
            self._held(Value(node)),
            turns,
            offset,
            op.window,
        )
        shape = slots, op.head_width, _block(op.head_width)
        options = {"num_warps": 1 if self._half else 4, "num_stages": 3, "enable_fp_fusion": False}
        return lambda size: attend[heads, size.streams](
            *given, *shape, **options, **chained(self._device)
        )

    def _norm(self, node: int, op: NormOp) -> _Launch:
        given = self._batch, self._held(op.source), self._held(Value(node)), op.epsilon, op.centres
        block = _block(op.columns)
        return lambda size: by_row.normalize[(self._programs(size, node),)](
            *given, block, **chained(self._device)
        )

    def _depthwise(self, node: int, op: DepthwiseOp) -> _Launch:
        weights, bias = (on_device(each, self._device) for each in (op.weight, op.bias))
        held = self._batch, self._held(op.source), self._held(Value(node))
        given = *held, weights, bias, len(bias), op.first_tap, op.dilation, op.columns, op.taps
        block = min(_block(op.columns), _DEPTHWISE_BLOCK)
        blocks = cdiv(op.columns, block)
        return lambda size: by_row.convolve_depthwise[self._programs(size, node), blocks](
            *given, block, **chained(self._device)
        )

    def _exchange(self, unit: Unit) -> _Launch:
        stored, columns = self._program.stored(unit.node), unit.last.columns
        capacity = int(self._backend.geometry.ring_rows[unit.node])
        held = self._batch, self._held(stored[0]), self._held(stored[-1])
        given = *held, self._backend.ring_offsets[stored[0]], capacity, columns, _RING_BLOCK
        parts = cdiv(capacity * columns, _RING_BLOCK), len(stored) * len(self._planes[INPUT])
        return lambda size: scratch.exchange[size.streams, *parts](*given, **chained(self._device))
