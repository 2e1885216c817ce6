"""Lays the documents of many canvases end to end in one row."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...runtime.transformer.documents import TILE, cut_tiles
from .canvas import Canvas
from .length import PASS_TOKENS


class PassSize(NamedTuple):
    """How much a pass has room for."""

    tokens: int
    frames: int
    tiles: int

    @classmethod
    def exact(cls, canvases: Sequence[Canvas]) -> "PassSize":
        documents = [length for canvas in canvases for length in canvas.documents]
        tiles = sum(math.ceil(length / TILE) for length in documents)
        return cls(sum(documents), sum(canvas.frames for canvas in canvases), tiles)

    @classmethod
    def of_graph(cls, size: int) -> "PassSize":
        """Holds any canvases whose footprints add up to ``size``, so one number keys a graph."""
        return cls(size, size // 2, 2 * size // TILE)


def footprint(canvas: Canvas) -> int:
    """The tokens of a pass that a canvas takes up."""
    return max(sum(canvas.documents), 2 * canvas.frames, 2 * TILE)


def pack(canvases: Iterable[Canvas]) -> list[Canvas]:
    """Choose one pass, most urgent first. Later canvases fill what room is left."""
    chosen, free = [], PASS_TOKENS
    for canvas in canvases:
        if footprint(canvas) <= free:
            chosen.append(canvas)
            free -= footprint(canvas)
    return chosen


class Packing:
    """All that the host tells a pass, as views of one int32 buffer, so that it is one upload."""

    def __init__(self, buffer: Tensor, shape: PassSize, codebooks: int) -> None:
        parts = iter(buffer.split_with_sizes(self._sizes(shape, codebooks)))
        # By token: its place in its document.
        self.positions = next(parts)
        # By tile: its first token, and its document's first and past-the-last. Zeros if unused.
        self.tiles = next(parts).view(-1, 3)
        # By frame: its token in each of the two documents, and the weight of their difference.
        self.prompted, self.alone = next(parts), next(parts)
        self.guidance = next(parts).view(torch.float32)
        # By cell: its canvas, counting down to 1 (0 is padding), and what its score is given.
        self.owners = next(parts)
        self.bias = next(parts).view(torch.float32)
        # By rank, with each canvas's cells sorted best first: 1 if this step reveals it.
        self.due = next(parts)

    @staticmethod
    def _sizes(shape: PassSize, codebooks: int) -> list[int]:
        return [shape.tokens, 3 * shape.tiles, *[shape.frames] * 3, *[shape.frames * codebooks] * 3]

    @classmethod
    def length(cls, shape: PassSize, codebooks: int) -> int:
        return sum(cls._sizes(shape, codebooks))

    def fill(self, canvases: Sequence[Canvas]) -> None:
        """Describe the next step of ``canvases``. The buffer is on the host and all zeros."""
        lengths = [length for canvas in canvases for length in canvas.documents]
        tiles = cut_tiles(lengths)
        self.tiles.numpy()[: len(tiles)] = tiles
        self.positions.numpy()[: sum(lengths)] = np.concatenate([np.arange(n) for n in lengths])

        prompted, alone, guidance, owners, bias, due = (
            part.numpy()
            for part in (self.prompted, self.alone, self.guidance, self.owners, self.bias, self.due)
        )
        token = frame = cell = 0
        for index, canvas in enumerate(canvases):
            frames, cells = (
                slice(frame, frame + canvas.frames),
                slice(cell, cell + canvas.bias.size),
            )
            behind = np.arange(-canvas.frames, 0)
            prompted[frames] = behind + token + canvas.documents[0]
            token += sum(canvas.documents)
            alone[frames] = behind + token
            guidance[frames] = canvas.guidance
            owners[cells] = len(canvases) - index
            bias[cells] = canvas.bias.ravel()
            due[cell : cell + canvas.counts[0]] = 1
            frame, cell = frames.stop, cells.stop
