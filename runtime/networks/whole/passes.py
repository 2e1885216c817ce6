"""One run of a network, written down first so that it can be done a little at a time."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from .kernels import Array, Kernels, Packed, Part, Rows

# What is bound by memory takes about as long as so many multiplications: for each value that is
# read once, and for each weight of an LSTM's step.
_READ_WORK, _RECURRENT_WORK = 16, 8


@dataclass(slots=True, eq=False)
class Signal:
    """A layer's output, with ``rate`` rows a frame and ``extra`` more.

    It has data from when its layer runs until the last layer that reads it has.
    """

    rate: int
    extra: int = 0
    data: Array = None


class Pass:
    """A network calls its methods, which only list the work. ``advance`` does it.

    ``frames`` holds each segment's length, and the arrays have room for ``capacity`` frames.
    """

    def __init__(self, kernels: Kernels, frames: Array, capacity: int) -> None:
        self.kernels = kernels
        self.frames = frames
        self.capacity = capacity
        # In multiplications: all that was listed, and what has been done.
        self.work = self.done = 0
        self._tasks: deque[tuple[int, Callable[[], None]]] = deque()

    @property
    def finished(self) -> bool:
        return not self._tasks

    def advance(self, until: float = math.inf) -> None:
        """Go on until that much of the work is done."""
        while self._tasks and (self.done < until or until >= self.work):
            work, run = self._tasks[0]
            run()
            self._tasks.popleft()
            self.done += work

    def apply(
        self,
        function: Callable[..., Array],
        *inputs: Signal,
        shape: tuple[int, int] | None = None,
        work: int = 0,
    ) -> Signal:
        """Arithmetic in ``kernels.xp``. It must treat each segment alone, and sum nothing.

        ``shape`` is the result's rate and extra rows, if they are not the first input's.
        ``work`` is for each of its rows.
        """
        y = Signal(*(shape or (inputs[0].rate, inputs[0].extra)))

        def run() -> None:
            y.data = function(*(x.data for x in inputs))

        self._add(work * self._rows(y), run)
        return y

    def columns(self, x: Signal, columns: slice) -> Signal:
        return self.apply(lambda data: data[:, :, columns], x)

    def join(self, *inputs: Signal) -> Signal:
        return self.apply(lambda *data: self.kernels.xp.concatenate(data, axis=2), *inputs)

    def convolve(
        self,
        layer: Packed,
        x: Signal,
        affine: Signal | None = None,
        *,
        add: Sequence[Signal] = (),
        scale: float = 1.0,
        over: Signal | None = None,
    ) -> Signal:
        """``over`` is a signal of the result's shape that no later layer reads."""
        y = Signal(x.rate, x.extra + layer.growth)

        def run(part: Part) -> None:
            segments, rows, depth = x.data.shape
            shape = segments, rows + layer.growth, layer.columns
            if not part.number:
                y.data = over.data if over else self.kernels.empty(*shape)
            addends, gains = [each.data for each in add], affine.data if affine else None
            # The kernels trust these, and a checkpoint decides them.
            fits = depth == layer.depth and (gains is None or gains.shape[2] == 2 * depth)
            if not fits or any(each.shape != shape for each in (y.data, *addends)):
                raise ValueError("the shapes of two layers do not match")
            self.kernels.convolve(layer, self._view(x), gains, addends, scale, y.data, part)

        self._add_in_parts(layer.work * self._rows(y), run)
        return y

    def fit(self, x: Signal, wanted: Signal, channels: int) -> Signal:
        affine = Signal(0, 1)

        def run() -> None:
            if x.data.shape[2] != channels or wanted.data.shape[2] != 2 * channels:
                raise ValueError("the shapes of a layer and its norm do not match")
            affine.data = self.kernels.fit(self._view(x), wanted.data)

        self._add(_READ_WORK * channels * self._rows(x), run)
        return affine

    def normalize(self, x: Signal, affine: Signal, epsilon: float) -> Signal:
        return self.apply(lambda _, a: self.kernels.normalize(self._view(x), a, epsilon), x, affine)

    def attend(self, x: Signal, heads: int, head_width: int) -> Signal:
        work = 4 * heads * head_width * self._rows(x)
        return self.apply(lambda _: self.kernels.attend(self._view(x), head_width), x, work=work)

    def recur(self, weight: Any, gates: Signal, width: int) -> Signal:
        """``width`` is that of each direction."""
        y, cells = Signal(gates.rate, gates.extra), Signal(0, 1)

        def run(part: Part) -> None:
            if not part.number:
                segments, rows, _ = gates.data.shape
                y.data = self.kernels.empty(segments, rows, 2 * width)
                cells.data = self.kernels.empty(segments, 1, 2 * width)
            self.kernels.recur(weight, self._view(gates), cells.data, y.data, part)

        self._add_in_parts(_RECURRENT_WORK * 8 * width * width * self._rows(y), run)
        return y

    def _rows(self, x: Signal) -> int:
        return self.capacity * x.rate + x.extra

    def _view(self, x: Signal) -> Rows:
        return Rows(x.data, self.frames, x.rate, x.extra)

    def _add(self, work: int, run: Callable[[], None]) -> None:
        self.work += work
        self._tasks.append((work, run))

    def _add_in_parts(self, work: int, run: Callable[[Part], None]) -> None:
        parts = max(math.ceil(work / self.kernels.grain), 1)
        for number in range(parts):
            self._add(work // parts, partial(run, Part(number, parts)))


class Network(Protocol):
    """Maps one row a frame, of ``width`` numbers, to one row a frame."""

    width: int

    def __call__(self, work: Pass, rows: Signal, /) -> Signal: ...
