"""Runs a program on the Triton kernels: one graph replay for a whole batch of streams.

The work goes to a CUDA stream of its own, so it overlaps generation. Streams lie end to end with
no padding, and scratch is allocated once, so no request changes what a later one costs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.devices.capture import Capturer, Replay
from ...runtime.devices.transfers import Download, staging, upload_into
from ...runtime.kernels.cuda import triton_conv as kernels
from ...runtime.kernels.cuda.packing import (
    Tile,
    Unit,
    choose_tile,
    constant_arguments,
    group_ops,
    split,
)
from ...runtime.networks.ops import INPUT
from ...runtime.networks.program import Program
from ...runtime.networks.tensors import on_device
from ..decoder import Pending, Samples
from ..geometry import Geometry, Rows
from .base import Backend, ChunkRequest

# Scratch holds this many full-length chunks, or as many short ones as the table has room for.
_FULL_CHUNKS = 16
_PROGRAMS_PER_CORE = 4
_RING_PROGRAMS, _RING_BLOCK = 4, 2048
_SPEAKER, _RING, _FRAMES = kernels.SPEAKER.value, kernels.RING.value, kernels.FRAMES.value
_SEARCH_LEVELS = kernels.SEARCH_LEVELS.value


@dataclass(frozen=True, slots=True)
class _Launch:
    """What one replay needs."""

    # The batch's table, each stream's rows and the frames, end to end, so that they are one upload.
    order: Tensor
    # Where each chunk's samples will lie in the output.
    starts: list[int]
    stops: list[int]
    has_rings: bool


@dataclass(frozen=True, slots=True)
class _Running:
    launches: list[tuple[_Launch, Download]]

    def done(self) -> bool:
        return all(download.done() for _, download in self.launches)

    def result(self) -> list[Samples]:
        results = []
        for launch, download in self.launches:
            samples = download.numpy()
            results += [samples[a:b] for a, b in zip(launch.starts, launch.stops, strict=True)]
        return results


class CudaBackend(Backend):
    """On a CPU it runs under Triton's interpreter, which is how the tests reach it."""

    name = "fused Triton kernel"
    exact = True

    def __init__(
        self, program: Program, geometry: Geometry, pass_frames: int, device: torch.device
    ) -> None:
        super().__init__(program, geometry)
        self._device, self._on_gpu = device, device.type == "cuda"
        self._stream = torch.cuda.Stream(device, priority=-1) if self._on_gpu else None
        self._capture = Capturer(device, self._stream) if self._stream else None
        self._graphs: dict[bool, Replay] = {}
        self._frame_budget = _FULL_CHUNKS * pass_frames
        nodes = range(len(program.rates))
        rows = geometry.most_rows(self._frame_budget)
        rows += (kernels.MOST_STREAMS - 1) * geometry.most_rows(0)
        sizes = rows * geometry.phases * [program.channels(node) for node in nodes]
        self._plane = -(-int(sizes.max()) // 16) * 16
        units, launched = group_ops(program)
        slots, width = launched.slots(), kernels.WIDTH.value
        # By node: each stream's rows are counted up to a multiple of this.
        alignments = np.ones(len(nodes), np.int64)
        self._rows_shape = len(Rows._fields), kernels.MOST_STREAMS, len(nodes)
        self._rows_at = 2 * kernels.BATCH_FIELDS * width
        self._frames_at = self._rows_at + prod(self._rows_shape)
        self._frame_width = len(program.lookup.tables) if program.lookup else program.input_width
        with torch.cuda.stream(self._stream):
            new = partial(torch.zeros, device=device)
            scratch = new(max(slots.values()) + 1, 2, self._plane, dtype=torch.float16)
            self._scratch = {value: scratch[slot] for value, slot in slots.items()}
            self._order = new(self._frames_at + rows[0] * self._frame_width, dtype=torch.int32)
            self._batch = self._order[: self._rows_at].view(torch.int64)
            self._table = new(len(nodes), kernels.FIELDS.value, width, dtype=torch.int32)
            self._samples = new(sizes[program.output.node])
            self._tables = on_device(program.lookup.tables, device) if program.lookup else None
            entries = 0 if self._tables is None else self._tables.shape[1]
            self._table_starts = entries * torch.arange(self._frame_width, device=device).int()
            self._steps: list[tuple[bool, Callable[[], object]]] = []
            for unit in units:
                tile = choose_tile(unit, program.rates[unit.first.source.value.node])
                alignments[unit.node] = tile.rows if tile.aligned else 1
                self._steps += self._bind(unit, tile)
            constants = np.stack([geometry.phases, geometry.shifts, geometry.rates, alignments], 1)
            self._nodes = torch.tensor(constants, dtype=torch.int32, device=device)

    def _bind(self, unit: Unit, tile: Tile) -> Iterator[tuple[bool, Callable[[], object]]]:
        """The unit's launches, each with whether only rings need it."""
        node, views = unit.node, [unit.first.source, *unit.last.addends, None, None]
        shared = {"batch": self._batch, "table": self._table[node], "plane": self._plane}
        arguments = constant_arguments(unit, tile, self._device)
        arguments |= {"plain": None, "activated": None}
        roles = [("source", "source"), ("first_addend", "first"), ("second_addend", "second")]
        for (data, prefix), view in zip(roles, views, strict=False):
            arguments[data] = self._scratch[view.value][0, view.start :] if view else None
            arguments[f"{prefix}_table"] = self._table[view.value.node] if view else None
            arguments[f"{prefix}_stride"] = self.program.channels(view.value.node) if view else None
        stored = self.program.stored(node)
        arguments |= {"activated" if v.activated else "plain": self._scratch[v] for v in stored}
        yield False, partial(kernels.convolve[(self._programs(),)], **shared, **arguments)
        if capacity := int(self.geometry.ring_rows[node]):
            grid = kernels.MOST_STREAMS, _RING_PROGRAMS if self._on_gpu else 1, 2 * len(stored)
            ring = {"offset": self.ring_offsets[stored[0]], "capacity": capacity}
            held = {"one": self._scratch[stored[0]], "other": self._scratch[stored[-1]]}
            sizes = {"columns": unit.last.columns, "BLOCK": _RING_BLOCK}
            yield True, partial(kernels.exchange[grid], **shared, **ring, **held, **sizes)

    def _programs(self) -> int:
        if not self._on_gpu:
            return 2
        cores: int = torch.cuda.get_device_properties(self._device).multi_processor_count
        return _PROGRAMS_PER_CORE * cores

    def new_ring(self, like: Tensor | None = None) -> Tensor:
        with torch.cuda.stream(self._stream):
            if like is not None:
                return like.clone()
            return torch.empty(self.ring_size, device=self._device)

    def warm_up(self) -> None:
        with torch.cuda.stream(self._stream):
            for rings in (False, True):
                self._graph(rings)

    def run(self, chunks: Sequence[ChunkRequest]) -> Pending:
        launches, running = [self._prepare(group) for group in self._groups(chunks)], []
        with torch.cuda.stream(self._stream):
            for launch in launches:
                graph = self._graph(launch.has_rings)
                upload_into(self._order[: len(launch.order)], launch.order)
                graph()
                running.append((launch, Download(self._samples[: launch.stops[-1]])))
        return _Running(running)

    def _groups(self, chunks: Sequence[ChunkRequest]) -> Iterator[list[ChunkRequest]]:
        group: list[ChunkRequest] = []
        frames, hop = 0, self.program.hop
        for chunk in chunks:
            length = -((chunk.first - chunk.stop) // hop)
            if len(group) == kernels.MOST_STREAMS or frames + length > self._frame_budget:
                yield group
                group, frames = [], 0
            group.append(chunk)
            frames += length
        if group:
            yield group

    def _prepare(self, chunks: Sequence[ChunkRequest]) -> _Launch:
        """The device waits while this runs, so what it can work out itself is left to it."""
        rows, count = self.plan(chunks), len(chunks)
        first, stop, held_frames, offsets, lengths, speakers, rings, *_ = zip(*chunks, strict=True)
        begins, ends = (np.stack([rows.origin[:, 0], rows.stop[:, 0]]) - offsets).tolist()
        joined = np.concatenate([f[a:b] for f, a, b in zip(held_frames, begins, ends, strict=True)])
        order = staging(self._frames_at + joined.size, torch.int32, self._device)
        words = order.numpy()
        frames = words[self._frames_at :].reshape(joined.shape)
        (frames.view(np.float32) if self._tables is None else frames)[:] = joined

        words[: self._frames_at] = 0
        batch = words[: self._rows_at].view(np.int64).reshape(kernels.BATCH_FIELDS, -1)
        addresses = [0 if ring is None else ring.data_ptr() for ring in rings]
        batch[_SPEAKER, :count], batch[_RING, :count] = speakers, addresses
        batch[_FRAMES, :count], batch[_SEARCH_LEVELS] = lengths, (count - 1).bit_length()
        words[self._rows_at : self._frames_at].reshape(self._rows_shape)[:, :count] = rows

        node = self.program.output.node
        row_base = (rows.stop[:, node] - rows.origin[:, node]).cumsum() - rows.stop[:, node]
        base = row_base * self.geometry.phases[node] + self.geometry.shifts[node]
        return _Launch(order, (base + first).tolist(), (base + stop).tolist(), any(addresses))

    def _launch_all(self, rings: bool) -> None:
        """The first and last steps cover all their room, which costs less than a launch of each."""
        rows = self._order[self._rows_at :]
        kernels.lay_out[(len(self._nodes),)](self._batch, rows, self._nodes, self._table)
        frames = self._order[self._frames_at :].view(-1, self._frame_width)
        if self._tables is None:
            x = frames.view(torch.float32)
        else:
            x = F.embedding_bag(frames + self._table_starts, self._tables.flatten(0, 1), mode="sum")
        split(x.flatten(), self._scratch[INPUT][:, : x.numel()])
        for only_for_rings, launch in self._steps:
            if rings or not only_for_rings:
                launch()
        planes = self._scratch[self.program.output][:, : len(self._samples)]
        torch.sum(planes, 0, dtype=torch.float32, out=self._samples)

    def _graph(self, rings: bool) -> Replay:
        work = partial(self._launch_all, rings)
        if self._capture is None:
            return work
        if rings not in self._graphs:
            # Capturing also does the work once, so it is given an empty batch.
            self._order.zero_()
            self._graphs[rings] = self._capture(work)
        return self._graphs[rings]
