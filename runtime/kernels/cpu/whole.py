"""The whole-segment layers on the fused kernel, for one segment at a time.

What lies between layers is numpy's. Torch's threads would spin against the kernel's, and some of
its results depend on how many there are.
"""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ...devices.cores import kernel_threads
from ...networks.sentence import Attention, Floats, Function
from ...networks.whole.kernels import ActivatedConv, Activation, Kernels, Packed, Part, Rows
from . import _kernel
from .integers import round_panels
from .records import Arena, Job, address, choose_isa, numbered, words
from .sentence import FusedSentenceLayers

# As in whole_jobs.h.
_CONV = np.dtype(
    [
        *words("weights bias alpha inverse_alpha affine x"),
        ("addends", np.int64, 2),
        *words("y x_rows x_stride rows depth columns taps first_tap dilation winograd activation"),
        *words("nested weight_bytes chunk_depth integers part parts"),
        ("slope", np.float64),
        ("scale", np.float64),
    ]
)
# The words that change from call to call.
_CHANGING = "x x_stride affine addends y x_rows rows scale part parts"
_CONV_PLACES = np.hstack([numbered(_CONV)[field][0].view(np.int64) for field in _CHANGING.split()])
# As in whole_conv.h.
_POINTS = np.array([1.0, -1.0, 2.0, -2.0, 0.5, -0.5])
_TILE, _CHUNK_DEPTH = 4, 128
# By the number of groups: what each nested product takes of them.
_NESTING = {
    2: np.array([[1, 0], [1, 1], [0, 1]]),
    3: np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]]),
}
# Winograd's weights are twice as large. Deeper layers have few rows, and wait for memory as it is.
_MOST_WINOGRAD_DEPTH = 256


class CpuKernels(Kernels):
    name = "fused CPU kernel"
    device = "cpu"
    exact = True
    xp = np

    def __init__(self) -> None:
        self._isa = choose_isa()
        self._arena = Arena()
        self._attentions: dict[int, Function] = {}

    def empty(self, *shape: int) -> Floats:
        # A vector that straddles two cache lines costs two.
        spare = np.empty(np.prod(shape) + 16, np.float32)
        return spare[-address(spare) % 64 // 4 :][: len(spare) - 16].reshape(shape)

    def arange(self, count: int) -> NDArray[np.int64]:
        return np.arange(count)

    def constant(self, values: Any) -> Any:
        return np.ascontiguousarray(values)

    def pack(self, layer: ActivatedConv) -> Packed:
        taps, depth, columns = layer.weight.shape
        lanes, hold = self._isa.lanes, self._arena.hold
        winograd = taps >= 3 and depth <= _MOST_WINOGRAD_DEPTH and not layer.precise
        integers = self._isa.has_integers and not layer.precise
        # Tap by tap, weights are most of a model's memory. Three bytes round as little as a float.
        size = 2 if integers else 4 if winograd else 2 if taps >= 3 and not layer.precise else 3
        # Nesting takes up to half as many weights again, for which integers have the room.
        nested = -(-taps // _TILE) if winograd and integers and _TILE < taps <= 3 * _TILE else 0
        products = _transform(layer.weight, nested) if winograd else [layer.weight]
        panels = (_cut(groups, lanes) for groups in products if len(groups))
        # Nesting doubles the error's power, and chunks half as long win that back. Kokoro needs it
        # only in its deeper layers, where most of its error arises.
        chunk = _CHUNK_DEPTH // 2 if nested and depth > _CHUNK_DEPTH else _CHUNK_DEPTH
        stored = [round_panels(p, chunk).ravel() if integers else _store(p, size) for p in panels]
        weights = np.concatenate(stored, out=self._arena.zeros(sum(map(len, stored))))
        tile_rows = 2 * _TILE if nested else _TILE if winograd else 1
        work = sum(groups.size for groups in products) // tile_rows
        job = Job(_CONV)
        job.point("weights", weights)
        job.point("bias", hold(layer.bias))
        job["depth"], job["columns"], job["winograd"] = depth, columns, winograd
        job["weight_bytes"], job["chunk_depth"] = size, chunk
        job["integers"], job["nested"] = integers, nested
        job["taps"], job["first_tap"], job["dilation"] = taps, layer.first_tap, layer.dilation
        job["activation"], job["slope"] = get_args(Activation).index(layer.activation), layer.slope
        if layer.alpha is not None:
            job.point("alpha", hold(layer.alpha))
            job.point("inverse_alpha", hold(1 / layer.alpha))
        return Packed(depth, columns, layer.growth, work, job)

    def pack_recurrent(self, weight: Floats) -> Floats:
        width = weight.shape[3]
        vectors = weight.reshape(2, 4, -1, self._isa.lanes, width)
        return self._arena.hold(vectors.transpose(0, 2, 4, 1, 3))

    def convolve(
        self,
        layer: Packed,
        x: Rows,
        affine: Floats | None,
        addends: Sequence[Floats],
        scale: float,
        y: Floats,
        part: Part,
    ) -> None:
        inputs = [
            0 if each is None else _dense(each) for each in (affine, *addends, None, None)[:3]
        ]
        sizes = x.data.shape[1], y.shape[1], np.float64(scale).view(np.int64)
        job = layer.own.filled(_CONV_PLACES, *_strided(x.data), *inputs, _dense(y), *sizes, *part)
        _kernel.convolve_whole(self._isa.number, job, kernel_threads())

    def fit(self, x: Rows, wanted: Floats) -> Floats:
        (start, stride), (_, rows, channels) = _strided(x.data), x.data.shape
        affine = self.empty(1, 1, 2 * channels)
        job = np.array([start, _dense(wanted), address(affine), rows, stride, channels], np.int64)
        _kernel.fit(self._isa.number, job, kernel_threads())
        return affine

    def normalize(self, x: Rows, affine: Floats, epsilon: float) -> Floats:
        channels = x.data.shape[2]
        y: Floats = x.data - x.data.mean(axis=2, keepdims=True)
        y *= 1 / np.sqrt(np.square(y).mean(axis=2, keepdims=True) + np.float32(epsilon))
        y *= affine[:, :, :channels]
        y += affine[:, :, channels:]
        return y

    def attend(self, x: Rows, head_width: int) -> Floats:
        if head_width not in self._attentions:
            no_offsets = np.zeros((1, head_width), np.float32)
            layer = Attention(no_offsets, no_offsets)
            self._attentions[head_width] = FusedSentenceLayers().attention(layer)
        return self._attentions[head_width](x.data[0])[None]

    def recur(self, weight: Floats, gates: Rows, cells: Floats, y: Floats, part: Part) -> None:
        rows, width = y.shape[1], y.shape[2] // 2
        steps = rows * part.number // part.of, rows * (part.number + 1) // part.of
        job = [_dense(gates.data), address(weight), _dense(cells), _dense(y), rows, width, *steps]
        _kernel.recur(self._isa.number, np.array(job, np.int64), kernel_threads())


def _transform(weight: Floats, nested: int) -> list[Floats]:
    """For each product, every group's polynomial at its point. The last point is infinity."""
    taps, depth, columns = weight.shape
    powers = np.vstack([np.vander(_POINTS, _TILE, increasing=True), np.eye(_TILE)[-1]])
    scales = np.append((_POINTS[:, None] - _POINTS + np.eye(len(_POINTS))).prod(axis=1), 1)
    matrix = np.kron(_NESTING[nested] if nested else np.eye(-(-taps // _TILE)), powers)[:, :taps]
    # These sums are exact, so with the division last no library's order of summing shows.
    values = matrix @ weight.astype(np.float64, order="C").reshape(taps, -1)
    values = values.reshape(-1, len(powers), depth, columns)
    values /= scales[:, None, None]
    groups = values.reshape(-1, 1, depth, columns) if nested else values.swapaxes(0, 1)
    *others, last = groups.astype(np.float32)
    return [*others, last[:-1] if taps % _TILE else last]


def _cut(groups: Floats, lanes: int) -> Floats:
    """[panel, group, depth, panel width], padded with zeros."""
    count, depth, columns = groups.shape
    padded = np.pad(groups, ((0, 0), (0, -depth % lanes), (0, -columns % (2 * lanes))))
    return padded.reshape(count, padded.shape[1], -1, 2 * lanes).transpose(2, 0, 1, 3)


def _store(panels: Floats, size: int) -> Floats:
    """[panel][group][chunk], as ``expand`` in whole_multiply.h reads them: ``size`` bytes each."""
    if size == 4:
        return panels.ravel()
    parts = []
    for first in range(0, panels.shape[2], _CHUNK_DEPTH):
        chunk = np.ascontiguousarray(panels[:, :, first : first + _CHUNK_DEPTH])
        peaks = np.abs(chunk).max(axis=2, keepdims=True)
        scales = np.maximum(peaks, np.float32(1e-25)) / np.float32(32767 << 8 * (size - 2))
        whole = np.rint(chunk / scales).astype(np.int32)
        high = whole if size == 2 else (whole + 128) >> 8
        parts += [scales, high.astype(np.int16), *[whole.astype(np.int8)] * (size - 2)]
    rows = [part.reshape(*part.shape[:2], -1).view(np.float32) for part in parts]
    stored: Floats = np.concatenate(rows, axis=2).ravel()
    return stored


def _strided(x: Floats) -> tuple[int, int]:
    """The address, and the floats between rows. The kernel trusts them, so they are checked."""
    if x.dtype != np.float32 or len(x) != 1 or x.strides[2] != x.itemsize:
        raise ValueError(f"expected one segment's rows of float32, not {x.dtype} {x.shape}")
    return address(x), x.strides[1] // x.itemsize


def _dense(x: Floats) -> int:
    if not x.flags.c_contiguous:
        raise ValueError("expected rows with nothing between them")
    return _strided(x)[0]
