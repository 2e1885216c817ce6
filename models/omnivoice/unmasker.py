"""Runs passes on the device, one ahead of the host."""

from collections.abc import Sequence
from functools import partial

import torch

from ...runtime.devices.graphs import Graphs, ladder
from ...runtime.devices.overlap import Overlap
from ...runtime.devices.transfers import Download, Fence, staging, upload_into
from ...runtime.transformer.documents import TILE
from .canvas import Canvas
from .length import PASS_TOKENS
from .network import Network
from .packing import Packing, PassSize, footprint


class Unmasker:
    """Every buffer is sized by ``PASS_TOKENS``, so no mix of requests raises the peak."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._device = device = network.device
        self._codebooks = codebooks = network.config.codebooks
        self._row = torch.zeros(PASS_TOKENS, codebooks, dtype=torch.int32, device=device)
        self._cells = torch.zeros_like(self._row)
        self._packing = self._row.new_zeros(
            Packing.length(PassSize.of_graph(PASS_TOKENS), codebooks)
        )
        self._graphs = Graphs(
            lambda size: self._work(PassSize.of_graph(size)),
            ladder(PASS_TOKENS, TILE)[1:],  # a canvas takes two tiles at least
            device if network.fused else None,
        )
        self._overlap = Overlap(enabled=device.type == "cuda")

    def warm_up(self) -> None:
        self._packing.zero_()  # an empty plan is valid in every shape
        self._graphs.warm_up()

    def step(self, canvases: Sequence[Canvas]) -> None:
        try:
            if canvases:
                self._launch(canvases)
        finally:
            self._overlap.end_step()

    def _launch(self, canvases: Sequence[Canvas]) -> None:
        if self._network.fused:
            size = self._graphs.padded(sum(map(footprint, canvases)))
            self._upload(canvases, PassSize.of_graph(size))
            self._graphs.run(size)
        else:
            shape = PassSize.exact(canvases)
            self._upload(canvases, shape)
            self._work(shape)
        frames = [canvas.frames for canvas in canvases]
        outcomes = self._cells[: sum(frames)].clone().split_with_sizes(frames)
        for canvas, cells in zip(canvases, outcomes, strict=True):
            canvas.advance(cells)
            if not canvas.counts:
                self._overlap.defer(partial(canvas.finish, Download(cells)))
        self._overlap.defer(Fence(self._device).wait)

    def _upload(self, canvases: Sequence[Canvas], shape: PassSize) -> None:
        draft = staging(Packing.length(shape, self._codebooks), torch.int32, self._device)
        draft.numpy().fill(0)
        Packing(draft, shape, self._codebooks).fill(canvases)
        upload_into(self._packing[: len(draft)], draft)
        rows = [part for canvas in canvases for part in canvas.rows(self._device)]
        torch.cat(rows, out=self._row[: sum(map(len, rows))])

    def _work(self, shape: PassSize) -> None:
        packing = Packing(
            self._packing[: Packing.length(shape, self._codebooks)], shape, self._codebooks
        )
        self._cells[: shape.frames] = self._network.step(self._row[: shape.tokens], packing)
