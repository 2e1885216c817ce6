"""Which rows of each op a span of samples depends on.

Dependence repeats every frame, so it is walked backwards through the program once for each of a
frame's samples. Planning a pass is then a few table look-ups, for any number of streams.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..runtime.networks.program import Program

Ints: TypeAlias = NDArray[np.int64]

# The length, in frames, of a stream that has not ended.
OPEN_ENDED = 1 << 40


class Reach(NamedTuple):
    """How many samples a frame changes before its own start and after its own end."""

    before: int
    after: int


class Rows(NamedTuple):
    """For each stream and node: ``origin:stop`` is held and ``start:stop`` is computed now.

    The rows ``origin:start`` come from the stream's ring. A window has none.
    """

    origin: Ints
    start: Ints
    stop: Ints


class Geometry:
    """All tables are [sample within its frame, node], counted from the start of that frame."""

    def __init__(self, program: Program) -> None:
        self._program = program.without_weights()
        self._hop = program.hop
        self.phases: Ints = np.array([1, *(op.phases for op in program.ops)])
        self.shifts: Ints = np.array([0, *(op.shift for op in program.ops)])
        self.rates: Ints = np.array(program.rates)
        self._row_rates = self.rates // self.phases

        samples = np.arange(self._hop)
        # The first row that this sample needs, and the end of the rows that earlier samples need.
        self._first = self._walk_first(samples, None)
        self._stop = self._walk_stop(samples)
        # The first row that is still needed once all rows below `_stop` have been computed.
        self._kept = self._walk_first(samples, self._stop)
        # The first row that this sample needs, by way of kept keys and values too.
        self._earliest = self._walk_first(samples, None, looking_back=True)

        # By whether a ring is resumed, and by sample: where the held rows and the new rows begin.
        self._beginnings = np.array([[self._first] * 2, [self._kept, self._stop]]).swapaxes(0, 1)
        # The rows that reach past the end of a stream's last frame.
        self._overhang = -(-self.shifts // self.phases)

        self.ring_rows: Ints = (self._stop - self._kept).max(axis=0).clip(min=0)
        self.reach = Reach(
            before=-int((samples - self._stop[:, 0] * self._hop).max()),
            after=int((samples - self._earliest[:, 0] * self._hop).max()) + 1 - self._hop,
        )

    def rows(self, first: Ints, stop: Ints, length: Ints, ring: NDArray[np.bool_]) -> Rows:
        """Plan the samples ``first:stop`` of streams that are ``length`` frames long."""
        frames, within = np.divmod(first, self._hop)
        resumed = (ring & (first > 0)).astype(np.intp)
        beginnings = self._beginnings[:, resumed, within]
        beginnings += frames[:, None] * self._row_rates
        origin, start = np.maximum(beginnings, 0, out=beginnings)
        frames, within = np.divmod(stop, self._hop)
        end = self._stop[within] + frames[:, None] * self._row_rates
        np.minimum(end, length[:, None] * self._row_rates + self._overhang, out=end)
        np.minimum(start, end, out=start)
        return Rows(np.minimum(origin, start, out=origin), start, end)

    def only_for(self, rows: Rows, heard_from: Ints) -> Rows:
        """Leave out the rows on which no sample from ``heard_from`` on depends."""
        frames, within = np.divmod(heard_from, self._hop)
        floor = np.minimum(self._earliest[within] + frames[:, None] * self._row_rates, rows.stop)
        return Rows(np.maximum(rows.origin, floor), np.maximum(rows.start, floor), rows.stop)

    def most_rows(self, frames: int) -> Ints:
        """For each node, a bound on the rows held while decoding that many frames' samples."""
        # With attention, every stream has a ring.
        held_from = self._kept if self._program.attends else self._first
        most: Ints = (self._stop - held_from).max(axis=0).clip(min=0) + self.most_new_rows(frames)
        return most

    def most_new_rows(self, frames: int) -> Ints:
        """The same for the rows that a stream with a ring computes, if the stack is causal."""
        return (frames + 1) * self._row_rates

    def _row_of(self, node: int, steps: Ints) -> Ints:
        rows: Ints = (steps + self.shifts[node]) // self.phases[node]
        return rows

    def _walk_first(
        self, samples: Ints, readers_start: Ints | None, *, looking_back: bool = False
    ) -> Ints:
        """Readers start at ``readers_start``, or else at their own first needed row."""
        table = np.full((self._hop, len(self.rates)), np.iinfo(np.int64).max)
        output = self._program.output.node
        table[:, output] = self._row_of(output, samples)
        starts = table if readers_start is None else readers_start
        for node, op in reversed(list(self._program.nodes())):
            if looking_back:
                table[:, node] -= op.lookback
            for view, tap in zip(op.inputs, (op.first_tap, 0, 0), strict=False):
                source = view.value.node
                rows = self._row_of(source, starts[:, node] + tap)
                table[:, source] = np.minimum(table[:, source], rows)
        return table

    def _walk_stop(self, samples: Ints) -> Ints:
        table = np.full((self._hop, len(self.rates)), np.iinfo(np.int64).min)
        output = self._program.output.node
        table[:, output] = self._row_of(output, samples - 1) + 1
        for node, op in reversed(list(self._program.nodes())):
            for view, tap in zip(op.inputs, (op.last_tap, 0, 0), strict=False):
                source = view.value.node
                rows = self._row_of(source, table[:, node] - 1 + tap) + 1
                table[:, source] = np.maximum(table[:, source], rows)
        return table
