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
from ...runtime.networks.program import INPUT, Program
from ...runtime.networks.tensors import on_device
from ..decoder import Pending, Samples
from ..geometry import Geometry
from .base import Backend, ChunkRequest

# Scratch holds this many full-length chunks, or as many short ones as the table has room for.
_FULL_CHUNKS = 16
_PROGRAMS_PER_CORE = 4
_RING_PROGRAMS, _RING_BLOCK = 4, 2048
_FIRST, _SPEAKER, _RING = kernels.FIRST.value, kernels.SPEAKER.value, kernels.RING.value
_SEARCH_LEVELS = kernels.SEARCH_LEVELS.value
_LONGEST = np.iinfo(np.int32).max


@dataclass(frozen=True, slots=True)
class _Launch:
    """What one replay needs."""

    # The batch's table, the nodes' table and the frames, end to end, so that they are one upload.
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
        self._alignments = np.ones(len(nodes), np.int64)
        self._table_shape = len(nodes), kernels.FIELDS, width
        self._table_at = 2 * kernels.BATCH_FIELDS * width
        self._frames_at = self._table_at + prod(self._table_shape)
        self._frame_width = len(program.lookup.tables) if program.lookup else program.input_width
        with torch.cuda.stream(self._stream):
            new = partial(torch.zeros, device=device)
            scratch = new(max(slots.values()) + 1, 2, self._plane, dtype=torch.float16)
            self._scratch = {value: scratch[slot] for value, slot in slots.items()}
            self._order = new(self._frames_at + rows[0] * self._frame_width, dtype=torch.int32)
            self._batch = self._order[: self._table_at].view(torch.int64)
            self._table = self._order[self._table_at : self._frames_at].view(self._table_shape)
            self._samples = new(sizes[program.output.node])
            self._tables = on_device(program.lookup.tables, device) if program.lookup else None
            entries = 0 if self._tables is None else self._tables.shape[1]
            self._table_starts = entries * torch.arange(self._frame_width, device=device).int()
            self._steps: list[tuple[bool, Callable[[], object]]] = []
            for unit in units:
                tile = choose_tile(unit, program.rates[unit.first.source.value.node])
                self._alignments[unit.node] = tile.rows if tile.aligned else 1
                self._steps += self._bind(unit, tile)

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

    def new_ring(self) -> Tensor:
        with torch.cuda.stream(self._stream):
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
        """The device waits while this runs, so it works on whole columns of the batch."""
        rows, count = self.plan(chunks), len(chunks)
        first, stop, held_frames, offsets, lengths, speakers, rings, _ = zip(*chunks, strict=True)
        begins, ends = (np.stack([rows.origin[:, 0], rows.stop[:, 0]]) - offsets).tolist()
        joined = np.concatenate([f[a:b] for f, a, b in zip(held_frames, begins, ends, strict=True)])
        order = staging(self._frames_at + joined.size, torch.int32, self._device)
        words = order.numpy()
        frames = words[self._frames_at :].reshape(joined.shape)
        (frames.view(np.float32) if self._tables is None else frames)[:] = joined

        batch = words[: self._table_at].view(np.int64).reshape(kernels.BATCH_FIELDS, -1)
        batch.fill(0)
        addresses = [0 if ring is None else ring.data_ptr() for ring in rings]
        batch[_SPEAKER, :count], batch[_RING, :count] = speakers, addresses
        batch[_SEARCH_LEVELS] = (count - 1).bit_length()

        row_base = (rows.stop - rows.origin).cumsum(axis=0) - rows.stop
        step_base = row_base * self.geometry.phases + self.geometry.shifts
        steps = np.minimum(np.array(lengths)[:, None] * self.geometry.rates, _LONGEST)
        computed = (rows.stop - rows.start + (self._alignments - 1)) & -self._alignments
        totals = computed.cumsum(axis=0)
        table = words[self._table_at : self._frames_at].reshape(self._table_shape)
        # In the order of the kernel's fields.
        for field, values in enumerate((totals - computed, *rows, row_base, step_base, steps)):
            table[:, field, :count] = values.T
        table[:, _FIRST, count:] = totals[-1:].T

        base = step_base[:, self.program.output.node]
        return _Launch(order, (base + first).tolist(), (base + stop).tolist(), any(addresses))

    def _launch_all(self, rings: bool) -> None:
        """The first and last steps cover all their room, which costs less than a launch of each."""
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
