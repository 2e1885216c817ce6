"""What the decoders ask of the code that does the arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ...runtime.networks.ops import Value
from ...runtime.networks.program import Program
from ..decoder import Frames, Pending
from ..geometry import Geometry, Rows

# A flat array or tensor, whichever the back end works on.
Ring: TypeAlias = Any


class ChunkRequest(NamedTuple):
    """The samples ``first:stop`` of one stream."""

    first: int
    stop: int
    frames: Frames  # the frames that the stream holds
    offset: int  # the position of ``frames[0]`` in the stream
    length: int  # of the whole stream, in frames
    speaker: int
    ring: Ring | None
    abandoned: bytearray  # one byte, set once nobody wants the samples
    # If it is not 0, the chunk only fills the ring for the samples from here on. Its own are junk.
    heard_from: int

    def frame_range(self, start: int, stop: int) -> Frames:
        return self.frames[start - self.offset : stop - self.offset]


class Backend(ABC):
    """Runs a program. A stream's ring has a region for each value.

    After those regions, each back end keeps attention's keys and values in a layout of its own.
    """

    name: ClassVar[str]
    # Whether any chunking gives identical bits, and not just equal values up to rounding.
    exact: ClassVar[bool]
    # The size of each number in a ring.
    number_bytes = 4

    def __init__(self, program: Program, geometry: Geometry) -> None:
        self.program = program.without_weights()
        self.geometry = geometry
        self.ring_offsets: dict[Value, int] = {}
        self.ring_size = 0
        for node, op in program.nodes():
            for value in program.stored(node):
                self.ring_offsets[value] = self.ring_size
                self.ring_size += int(geometry.ring_rows[node]) * op.columns

    def plan(self, chunks: Sequence[ChunkRequest]) -> Rows:
        first, stop, _, _, length, _, rings, _, heard_from = zip(*chunks, strict=True)
        has_ring = np.array([ring is not None for ring in rings])
        rows = self.geometry.rows(np.array(first), np.array(stop), np.array(length), has_ring)
        return self.geometry.only_for(rows, np.array(heard_from)) if any(heard_from) else rows

    def reserve(self, numbers: int) -> int:
        """Make every ring longer by so much, and return where the new region begins."""
        offset = -(-self.ring_size // 16) * 16
        self.ring_size = offset + numbers
        return offset

    def first_step(self, node: int, row: int) -> int:
        return int(row * self.geometry.phases[node] - self.geometry.shifts[node])

    @abstractmethod
    def new_ring(self, like: Ring | None = None) -> Ring:
        """A copy of ``like``, or else a ring whose keys and values are all zeros."""

    @abstractmethod
    def run(self, chunks: Sequence[ChunkRequest]) -> Pending: ...

    def warm_up(self) -> None:  # noqa: B027
        """Prepare whatever would otherwise be compiled or allocated during a decode."""
