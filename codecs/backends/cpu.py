"""Runs a program on the fused kernel: one table of jobs, and one call, for a whole pass."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.devices.cores import kernel_threads
from ...runtime.kernels.cpu import _kernel
from ...runtime.kernels.cpu.packing import kept_floats, pack
from ...runtime.kernels.cpu.records import Arena, address, choose_isa
from ...runtime.networks.layers import LeakyRelu
from ...runtime.networks.ops import INPUT, MAX_ADDENDS, AttentionOp, Value
from ...runtime.networks.program import Program
from ...runtime.networks.sentence import Floats
from ..decoder import Finished, Pending, Samples
from ..geometry import Geometry, Ints
from .base import Backend, ChunkRequest


class CpuBackend(Backend):
    name = "fused CPU kernel"
    exact = True

    def __init__(self, program: Program, geometry: Geometry, pass_frames: int) -> None:
        program, restores = _store_once(program)
        super().__init__(program, geometry)
        self.isa = choose_isa()
        self._pass_frames = pass_frames
        self._tables = np.asarray(program.lookup.tables, np.float32) if program.lookup else None
        arena = Arena()
        self._packed = [pack(op, self.isa.lanes, arena) for op in program.ops]
        for (job, _), factors in zip(self._packed, restores, strict=True):
            job["restores"] = factors
        # Where in a ring each job's keys begin. Only attention reads that field.
        self._key_bytes = np.zeros(len(program.ops), np.int64)
        for node, op in program.nodes():
            if isinstance(op, AttentionOp):
                self._key_bytes[node - 1] = 4 * self.reserve(kept_floats(op, self.isa.lanes))
        self._lay_out()

    def __getstate__(self) -> dict[str, Any]:
        """Scratch memory is left behind, and what points into it is filled in again."""
        return vars(self) | dict.fromkeys(["_arena", "_input", "_output"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lay_out()

    def _lay_out(self) -> None:
        """Join the jobs into one table, and connect them through scratch memory."""
        program, geometry, self._arena = self.program, self.geometry, Arena()
        self._jobs = np.concatenate([job.record for job, _ in self._packed])
        self._biases = self._jobs["bias"].copy()
        self._bias_strides = np.array([stride for _, stride in self._packed])
        self._jobs["capacity"] = geometry.ring_rows[1:]

        scratch = self._allocate_scratch()
        self._input, self._output = scratch[INPUT], scratch[program.output]
        self._view_nodes = np.zeros((len(program.ops), 3), np.int64)
        self._ring_bytes = np.full((len(program.ops), 2), -1)
        for node, op in program.nodes():
            job = self._jobs[node - 1]
            for n, view in enumerate(op.inputs):
                self._view_nodes[node - 1, n] = view.value.node
                job["views"][n]["data"] = address(scratch[view.value][view.start :])
                job["views"][n]["stride"] = program.channels(view.value.node)
            for value in program.stored(node):
                job["outputs"][int(value.activated)] = address(scratch[value])
                if geometry.ring_rows[node]:
                    self._ring_bytes[node - 1, int(value.activated)] = 4 * self.ring_offsets[value]
        self._view_rates = geometry.rates[self._view_nodes]

    def _allocate_scratch(self) -> dict[Any, Floats]:
        """Scratch is shared by all streams and sized once, for the longest pass."""
        slots = self.program.slots()
        steps = self.geometry.most_rows(self._pass_frames) * self.geometry.phases
        sizes = dict.fromkeys(slots.values(), 0)
        for (node, _), slot in slots.items():
            sizes[slot] = max(sizes[slot], int(steps[node]) * self.program.channels(node))
        buffers = {slot: self._arena.zeros(size) for slot, size in sizes.items()}
        return {value: buffers[slot] for value, slot in slots.items()}

    def new_ring(self, like: Floats | None = None) -> Floats:
        return np.zeros(self.ring_size, np.float32) if like is None else like.copy()

    def run(self, chunks: Sequence[ChunkRequest]) -> Pending:
        # One stream's pass already fills every core, so a batch simply takes turns.
        return Finished(
            [self._decode(*plan) for plan in zip(chunks, *self.plan(chunks), strict=True)]
        )

    def _decode(self, chunk: ChunkRequest, origin: Ints, start: Ints, stop: Ints) -> Samples:
        self._embed(chunk.frame_range(origin[0], stop[0]))
        first_steps = origin * self.geometry.phases - self.geometry.shifts
        jobs = self._jobs
        jobs["origin"], jobs["start"], jobs["stop"] = origin[1:], start[1:], stop[1:]
        jobs["views"]["origin"] = first_steps[self._view_nodes]
        jobs["views"]["length"] = chunk.length * self._view_rates
        jobs["bias"] = self._biases + chunk.speaker * self._bias_strides
        jobs["rings"] = 0
        if chunk.ring is not None:
            jobs["rings"] = (self._ring_bytes + address(chunk.ring)) * (self._ring_bytes >= 0)
            jobs["keys"] = self._key_bytes + address(chunk.ring)
        _kernel.convolve(self.isa.number, jobs, kernel_threads(), chunk.abandoned)
        if chunk.abandoned[0] or chunk.heard_from:  # scratch still holds another stream's audio
            return np.zeros(chunk.stop - chunk.first, np.float32)
        base = first_steps[self.program.output.node]
        return self._output[chunk.first - base : chunk.stop - base].copy()

    def _embed(self, frames: NDArray[Any]) -> None:
        width = self.program.input_width
        x = self._input[: len(frames) * width].reshape(-1, width)
        if self._tables is None:
            x[:] = frames
            return
        x[:] = 0
        for table, codes in zip(self._tables, frames.T, strict=True):
            x += table[codes]


def _store_once(program: Program) -> tuple[Program, NDArray[np.float64]]:
    """Let addends read a value after its leaky ReLU, which the kernel undoes with these factors.

    A residual layer then reads one array and writes one, in place of two and two.
    """
    slopes = {
        Value(node): op.activation.slope
        for node, op in program.nodes()
        if isinstance(op.activation, LeakyRelu) and 0 < op.activation.slope < 1
    }
    ops, restores = [], np.zeros((len(program.ops), MAX_ADDENDS))
    for op, factors in zip(program.ops, restores, strict=True):
        addends = list(op.addends)
        for n, view in enumerate(addends):
            if view.value in slopes:
                addends[n] = view._replace(value=view.value._replace(activated=True))
                factors[n] = 1 / slopes[view.value]
        ops.append(replace(op, addends=addends))
    return program.with_ops(ops), restores
