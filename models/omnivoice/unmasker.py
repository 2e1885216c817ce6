"""Runs passes on the device, one ahead of the host."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ...runtime.devices.graphs import Graphs, ladder
from ...runtime.transformer.documents import TILE
from .canvas import Canvas
from .length import PASS_TOKENS
from .network import Network
from .packing import Packing, Shape, room


@dataclass(slots=True)
class _Flight:
    """A pass that the device may still be running, and the canvases that it completes."""

    done: torch.cuda.Event | None = None
    results: list[tuple[Canvas, Tensor]] = field(default_factory=list)

    def land(self) -> None:
        if self.done is not None:
            self.done.synchronize()
        for canvas, cells in self.results:
            canvas.result = cells


class Unmasker:
    """Every buffer is sized by ``PASS_TOKENS``, so no mix of requests raises the peak."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._device = device = network.device
        self._codebooks = codebooks = network.config.codebooks
        self._row = torch.zeros(PASS_TOKENS, codebooks, dtype=torch.int32, device=device)
        self._cells = torch.zeros_like(self._row)
        self._packing = self._row.new_zeros(Packing.length(Shape.of_graph(PASS_TOKENS), codebooks))
        # The host writes one while the pass in flight may still be reading the other.
        self._drafts = [
            torch.empty(len(self._packing), dtype=torch.int32, pin_memory=device.type == "cuda")
            for _ in range(2)
        ]
        self._graphs = Graphs(
            lambda size: self._work(Shape.of_graph(size)),
            ladder(PASS_TOKENS, TILE)[1:],  # a canvas takes two tiles at least
            device if network.fused else None,
        )
        self._flight = _Flight()

    def warm_up(self) -> None:
        self._packing.zero_()  # an empty plan is valid in every shape
        self._graphs.warm_up()

    def step(self, canvases: Sequence[Canvas]) -> None:
        """Queue a pass, then wait for the one before it.

        The device never idles between steps, and a newcomer or a cancel waits one pass at most.
        """
        earlier, self._flight = self._flight, _Flight()
        try:
            if canvases:
                self._flight = self._launch(canvases)
        finally:
            earlier.land()
        if self._flight.done is None:
            self._flight.land()

    def _launch(self, canvases: Sequence[Canvas]) -> _Flight:
        if self._network.fused:
            size = self._graphs.padded(sum(map(room, canvases)))
            self._upload(canvases, Shape.of_graph(size))
            self._graphs.run(size)
        else:
            shape = Shape.exact(canvases)
            self._upload(canvases, shape)
            self._work(shape)
        frames = [canvas.frames for canvas in canvases]
        flight = _Flight()
        outcomes = self._cells[: sum(frames)].clone().split_with_sizes(frames)
        for canvas, cells in zip(canvases, outcomes, strict=True):
            canvas.advance(cells)
            if not canvas.counts:
                flight.results.append((canvas, cells.to("cpu", non_blocking=cells.is_cuda)))
        if self._device.type == "cuda":
            flight.done = torch.cuda.current_stream(self._device).record_event()
        return flight

    def _upload(self, canvases: Sequence[Canvas], shape: Shape) -> None:
        self._drafts.reverse()
        draft = self._drafts[0][: Packing.length(shape, self._codebooks)]
        draft.numpy().fill(0)
        Packing(draft, shape, self._codebooks).fill(canvases)
        self._packing[: len(draft)].copy_(draft, non_blocking=True)
        rows = [part for canvas in canvases for part in canvas.rows(self._device)]
        torch.cat(rows, out=self._row[: sum(map(len, rows))])

    def _work(self, shape: Shape) -> None:
        packing = Packing(
            self._packing[: Packing.length(shape, self._codebooks)], shape, self._codebooks
        )
        self._cells[: shape.frames] = self._network.step(self._row[: shape.tokens], packing)
