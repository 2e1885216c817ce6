"""Runs a program on the Triton kernels: one graph replay for a whole batch of streams.

The work goes to a CUDA stream of its own, so it overlaps generation. Streams lie end to end with
no padding, and scratch is allocated once, so no request changes what a later one costs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..backend import Backend, Read
from ..decoder import Pending
from ..geometry import Geometry, Ints, Rows
from ..program import INPUT, Op, Program
from . import triton_conv as kernels
from .capture import Capturer, Work
from .packing import constant_arguments, split

# Scratch holds this many full-length reads, or as many short ones as the table has room for.
_FULL_READS = 16
_PROGRAMS_PER_CORE = 8
_RING_PROGRAMS, _RING_BLOCK = 8, 512


@dataclass(frozen=True, slots=True)
class _Launch:
    """What one replay needs and gives, in page-locked memory."""

    table: Tensor
    batch: Tensor
    frames: Tensor
    samples: Tensor
    spans: list[tuple[int, int]]
    has_rings: bool


@dataclass(frozen=True, slots=True)
class _Running:
    launches: list[_Launch]
    finished: torch.cuda.Event | None

    def done(self) -> bool:
        return self.finished is None or self.finished.query()

    def result(self) -> list[Tensor]:
        if self.finished:
            self.finished.synchronize()
        return [
            torch.from_numpy(launch.samples.numpy()[first:stop].copy())
            for launch in self.launches
            for first, stop in launch.spans
        ]


class CudaBackend(Backend):
    """On a CPU it runs under Triton's interpreter, which is how the tests reach it."""

    name = "fused Triton kernel"
    exact = True

    def __init__(
        self, program: Program, geometry: Geometry, pass_frames: int, device: torch.device
    ) -> None:
        super().__init__(program, geometry)
        self._device, self._on_gpu = device, device.type == "cuda"
        self._capture = Capturer(device, priority=-1) if self._on_gpu else None
        self._stream = self._capture.stream if self._capture else None
        self._graphs: dict[bool, Work] = {}
        self._frame_budget = _FULL_READS * pass_frames
        nodes = range(len(program.rates))
        rows = geometry.most_rows(self._frame_budget)
        rows += (kernels.MOST_STREAMS - 1) * geometry.most_rows(0)
        sizes = rows * geometry.phases * [program.channels(node) for node in nodes]
        self._plane = -(-int(sizes.max()) // 16) * 16
        slots, width = program.slots(), kernels.WIDTH.value
        with torch.cuda.stream(self._stream):
            new = partial(torch.zeros, device=device)
            scratch = new(max(slots.values()) + 1, 2, self._plane, dtype=torch.float16)
            self._scratch = {value: scratch[slot] for value, slot in slots.items()}
            self._table = new(len(nodes), kernels.FIELDS, width, dtype=torch.int32)
            self._batch = new(kernels.BATCH_FIELDS, width, dtype=torch.int64)
            self._tables = program.lookup.tables.to(device).float() if program.lookup else None
            self._steps = [step for node, op in program.nodes() for step in self._bind(node, op)]

    def _bind(self, node: int, op: Op) -> Iterator[tuple[bool, Callable[[], object]]]:
        """The op's launches, each with whether only rings need it."""
        shared = {"batch": self._batch, "table": self._table[node], "plane": self._plane}
        arguments = constant_arguments(op, self._device) | {"plain": None, "activated": None}
        roles = [("source", "source"), ("first_addend", "first"), ("second_addend", "second")]
        for (data, prefix), view in zip(roles, [*op.inputs, None, None], strict=False):
            arguments[data] = self._scratch[view.value][0, view.start :] if view else None
            arguments[f"{prefix}_table"] = self._table[view.value.node] if view else None
            arguments[f"{prefix}_stride"] = self.program.channels(view.value.node) if view else None
        stored = self.program.stored(node)
        arguments |= {"activated" if v.activated else "plain": self._scratch[v] for v in stored}
        yield False, partial(kernels.convolve[(self._programs(),)], **shared, **arguments)
        capacity = int(self.geometry.ring_rows[node])
        grid = (kernels.MOST_STREAMS, _RING_PROGRAMS if self._on_gpu else 1)
        for value in stored if capacity else ():
            ring = {"offset": self.ring_offsets[value], "capacity": capacity, "BLOCK": _RING_BLOCK}
            held = {"held": self._scratch[value], "columns": op.columns}
            yield True, partial(kernels.exchange[grid], **shared, **ring, **held)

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

    def run(self, reads: Sequence[Read]) -> Pending:
        # Everything that can fail for want of memory happens before any ring is touched.
        launches = [self._stage(group) for group in self._groups(reads)]
        with torch.cuda.stream(self._stream):
            graphs = [self._graph(launch.has_rings) for launch in launches]
            inputs = [self._embed(launch.frames) for launch in launches]
            results = [torch.empty_like(each.samples, device=self._device) for each in launches]
            for launch, graph, x, result in zip(launches, graphs, inputs, results, strict=True):
                self._table.copy_(launch.table, non_blocking=True)
                self._batch.copy_(launch.batch, non_blocking=True)
                self._scratch[INPUT][:, : x.shape[1]] = x
                graph()
                high, low = self._scratch[self.program.output][:, : len(result)]
                launch.samples.copy_(result.copy_(high).add_(low), non_blocking=True)
        return _Running(launches, self._stream.record_event() if self._stream else None)

    def _groups(self, reads: Sequence[Read]) -> Iterator[list[Read]]:
        group: list[Read] = []
        frames = 0
        for read in reads:
            length = -(-(read.stop - read.first) // self.program.hop)
            if len(group) == kernels.MOST_STREAMS or frames + length > self._frame_budget:
                yield group
                group, frames = [], 0
            group.append(read)
            frames += length
        if group:
            yield group

    def _stage(self, reads: Sequence[Read]) -> _Launch:
        rows, count = self.plan(reads), len(reads)
        held = rows.stop - rows.origin
        row_base = held.cumsum(axis=0) - held - rows.origin
        step_base = row_base * self.geometry.phases + self.geometry.shifts
        lengths = np.array([read.length for read in reads])[:, None] * self.geometry.rates
        table = self._stage_table(rows, row_base, step_base, lengths)

        batch = self._staging(self._batch.shape, torch.int64)
        fields = batch.numpy()
        fields[:] = 0
        fields[kernels.SPEAKER.value, :count] = [read.speaker for read in reads]
        rings = [0 if read.ring is None else read.ring.data_ptr() for read in reads]
        fields[kernels.RING.value, :count] = rings
        fields[kernels.SEARCH_LEVELS.value] = (count - 1).bit_length()

        needed = zip(reads, rows.origin[:, 0].tolist(), rows.stop[:, 0].tolist(), strict=True)
        joined = torch.from_numpy(np.concatenate([r.frame_range(a, b) for r, a, b in needed]))
        frames = self._staging(joined.shape, joined.dtype)
        frames.numpy()[:] = joined.numpy()
        if self._tables is not None:
            frames.numpy()[:] += np.arange(len(self._tables)) * self._tables.shape[1]

        bases = step_base[:, self.program.output.node].tolist()
        spans = [(r.first + base, r.stop + base) for r, base in zip(reads, bases, strict=True)]
        samples = self._staging((spans[-1][1],), torch.float32)
        return _Launch(table, batch, frames, samples, spans, any(rings))

    def _stage_table(self, rows: Rows, row_base: Ints, step_base: Ints, lengths: Ints) -> Tensor:
        table = self._staging(self._table.shape, torch.int32)
        fields, count = table.numpy(), len(lengths)
        computed = rows.stop - rows.start
        for field, values in (
            (kernels.FIRST, computed.cumsum(axis=0) - computed),
            (kernels.ORIGIN, rows.origin),
            (kernels.START, rows.start),
            (kernels.STOP, rows.stop),
            (kernels.ROW_BASE, row_base),
            (kernels.STEP_BASE, step_base),
            (kernels.LENGTH, lengths.clip(max=np.iinfo(np.int32).max)),
        ):
            fields[:, field.value, :count] = values.T
        fields[:, kernels.FIRST.value, count:] = computed.sum(axis=0)[:, None]
        return table

    def _staging(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, pin_memory=self._on_gpu)

    def _embed(self, frames: Tensor) -> Tensor:
        x = frames.to(self._device, non_blocking=True)
        if self._tables is not None:
            x = F.embedding_bag(x, self._tables.flatten(0, 1), mode="sum")
        planes = x.new_empty(2, x.numel(), dtype=torch.float16)
        split(x.flatten(), planes)
        return planes

    def _launch_all(self, rings: bool) -> None:
        for only_for_rings, launch in self._steps:
            if rings or not only_for_rings:
                launch()

    def _graph(self, rings: bool) -> Work:
        work = partial(self._launch_all, rings)
        if self._capture is None:
            return work
        if rings not in self._graphs:
            # Capturing also does the work once, so it is given an empty batch.
            self._table.zero_()
            self._batch.zero_()
            self._graphs[rings] = self._capture(work)
        return self._graphs[rings]
