"""Runs a program on the Triton kernels: one graph replay for a whole batch of streams.

The work goes to a CUDA stream of its own, so it overlaps generation. Streams lie end to end with
no padding, and scratch is allocated once, so no request changes what a later one costs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...runtime.devices.capture import Capturer, Replay
from ...runtime.devices.transfers import Download, staging, upload_into
from ...runtime.kernels.cuda import triton_scratch as scratch
from ...runtime.networks.program import Program
from ..decoder import Pending, Samples
from ..geometry import Geometry
from .base import Backend, ChunkRequest
from .cuda_launches import Launches

# Scratch holds this many full-length chunks, or as many short ones as the table has room for.
_FULL_CHUNKS = 16
# Batches of up to so many frames have graphs of their own, with smaller grids and tiles.
_SMALL_BATCHES = 4, 32
_SPEAKER, _RING, _FRAMES = scratch.SPEAKER.value, scratch.RING.value, scratch.FRAMES.value
_SEARCH_LEVELS = scratch.SEARCH_LEVELS.value


@dataclass(frozen=True, slots=True)
class _Batch:
    """What one replay needs."""

    order: Tensor
    # Where each chunk's samples will lie in the output.
    starts: list[int]
    stops: list[int]
    size: int
    has_rings: bool


@dataclass(frozen=True, slots=True)
class _Running:
    batches: list[tuple[_Batch, Download]]

    def done(self) -> bool:
        return all(download.done() for _, download in self.batches)

    def result(self) -> list[Samples]:
        results = []
        for batch, download in self.batches:
            samples = download.numpy()
            results += [samples[a:b] for a, b in zip(batch.starts, batch.stops, strict=True)]
        return results


class CudaBackend(Backend):
    """On a CPU it runs under Triton's interpreter, which is how the tests reach it."""

    name = "fused Triton kernel"
    exact = True

    def __init__(
        self,
        program: Program,
        geometry: Geometry,
        pass_frames: int,
        device: torch.device,
        *,
        half: bool,
    ) -> None:
        super().__init__(program, geometry)
        self._device, self._ring_type = device, torch.float16 if half else torch.float32
        self.number_bytes = self._ring_type.itemsize
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None
        self._capture = Capturer(device, self._stream) if self._stream else None
        self._graphs: dict[tuple[int, bool], Replay] = {}
        most = _FULL_CHUNKS * pass_frames
        self._sizes = [*(size for size in _SMALL_BATCHES if size < most), most]
        with torch.cuda.stream(self._stream):
            self._launches = Launches(program, self, self._sizes, device, half=half)

    def new_ring(self, like: Tensor | None = None) -> Tensor:
        with torch.cuda.stream(self._stream):
            if like is not None:
                return like.clone()
            new = torch.zeros if self.program.attends else torch.empty
            return new(self.ring_size, dtype=self._ring_type, device=self._device)

    def warm_up(self) -> None:
        with torch.cuda.stream(self._stream):
            for size in self._sizes:
                for rings in (True,) if self.program.attends else (False, True):
                    self._graph(size, rings)

    def run(self, chunks: Sequence[ChunkRequest]) -> Pending:
        launches, running = self._launches, []
        with torch.cuda.stream(self._stream):
            for group, frames in self._groups(chunks):
                batch = self._prepare(group, frames)
                graph = self._graph(batch.size, batch.has_rings)
                upload_into(launches.order[: len(batch.order)], batch.order)
                graph()
                running.append((batch, Download(launches.samples[: batch.stops[-1]])))
        return _Running(running)

    def _groups(self, chunks: Sequence[ChunkRequest]) -> Iterator[tuple[list[ChunkRequest], int]]:
        """Each with its frames."""
        group: list[ChunkRequest] = []
        frames, hop, most = 0, self.program.hop, self._sizes[-1]
        for chunk in chunks:
            length = -((chunk.first - chunk.stop) // hop)
            if len(group) == scratch.MOST_STREAMS or frames + length > most:
                yield group, frames
                group, frames = [], 0
            group.append(chunk)
            frames += length
        if group:
            yield group, frames

    def _prepare(self, chunks: Sequence[ChunkRequest], frames: int) -> _Batch:
        """The device waits while this runs, so what it can work out itself is left to it."""
        rows, count, launches = self.plan(chunks), len(chunks), self._launches
        first, stop, held_frames, offsets, lengths, speakers, rings, *_ = zip(*chunks, strict=True)
        begins, ends = (np.stack([rows.origin[:, 0], rows.stop[:, 0]]) - offsets).tolist()
        joined = np.concatenate([f[a:b] for f, a, b in zip(held_frames, begins, ends, strict=True)])
        order = staging(launches.frames_at + joined.size, torch.int32, self._device)
        words = order.numpy()
        inputs = words[launches.frames_at :].reshape(joined.shape)
        (inputs if self.program.lookup else inputs.view(np.float32))[:] = joined

        words[: launches.frames_at] = 0
        batch = words[: launches.rows_at].view(np.int64).reshape(scratch.BATCH_FIELDS, -1)
        addresses = [0 if ring is None else ring.data_ptr() for ring in rings]
        batch[_SPEAKER, :count], batch[_RING, :count] = speakers, addresses
        batch[_FRAMES, :count], batch[_SEARCH_LEVELS] = lengths, (count - 1).bit_length()
        planned = words[launches.rows_at : launches.frames_at]
        planned.reshape(len(rows), scratch.MOST_STREAMS, -1)[:, :count] = rows

        node = self.program.output.node
        row_base = (rows.stop[:, node] - rows.origin[:, node]).cumsum() - rows.stop[:, node]
        base = row_base * self.geometry.phases[node] + self.geometry.shifts[node]
        size = next(size for size in self._sizes if frames <= size)
        return _Batch(order, (base + first).tolist(), (base + stop).tolist(), size, any(addresses))

    def _graph(self, size: int, rings: bool) -> Replay:
        if (size, rings) not in self._graphs:
            work = partial(self._launches.run, size, rings)
            # Capturing also does the work once, so it is given an empty batch.
            self._launches.order.zero_()
            self._graphs[size, rings] = self._capture(work) if self._capture else work
        return self._graphs[size, rings]
