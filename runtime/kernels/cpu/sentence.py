"""The layers of ``networks/sentence.py`` on the fused kernel.

Each call fills in a copy of its job, so any thread may make it.
"""

from dataclasses import dataclass

import numpy as np

from ...devices.cores import kernel_threads
from ...networks.layers import Conv, Floats, LeakyRelu
from ...networks.program import INPUT, View, lower_conv
from ...networks.sentence import Attention, Function, Norm
from . import _kernel
from .packing import pack
from .records import ATTENTION, NORM, Arena, Job, address, choose_isa, copied


class FusedSentenceLayers:
    def __init__(self) -> None:
        self._isa = choose_isa()
        self._arena = Arena()

    def conv(self, layer: Conv, *, relu: bool = False) -> Function:
        out, width, _ = layer.weight.shape
        op = lower_conv(layer, View(INPUT, 0, width))
        op.activation = LeakyRelu(0.0) if relu else None
        job, _ = pack(op, self._isa.lanes, self._arena)
        return _Conv(self._isa.number, job, width, out, relu)

    def norm(self, layer: Norm) -> Function:
        width, job, hold = len(layer.gamma), Job(NORM), self._arena.hold
        job.point("gamma", hold(layer.gamma))
        job.point("beta", hold(layer.beta))
        job["channels"], job["gelu"], job["epsilon"] = width, layer.gelu, 1e-5
        if conv := layer.depthwise:
            op = lower_conv(conv, View(INPUT, 0, 1))
            job.point("weights", hold(op.weight))
            job.point("bias", hold(op.bias))
            job["taps"], job["dilation"] = op.taps, op.dilation
        return _Norm(self._isa.number, job, width)

    def attention(self, layer: Attention) -> Function:
        (offsets, width), job = layer.relative_keys.shape, Job(ATTENTION)
        job.point("relative_keys", self._arena.hold(layer.relative_keys))
        job.point("relative_values", self._arena.hold(layer.relative_values))
        job["width"], job["window"] = width, offsets // 2
        return _Attention(self._isa.number, job, width)


@dataclass(frozen=True)
class _Conv:
    isa: int
    job: Job
    width: int
    out: int
    relu: bool

    def __call__(self, x: Floats, add: Floats | None = None, /) -> Floats:
        job, rows, width, out = copied(self.job.record), len(x), self.width, self.out
        y = np.empty((rows, out), np.float32)
        job["views"][0, 0] = (_checked(x, rows, width), width, 0, rows)
        job["views"][0, 1] = (_checked(add, rows, out), out, 0, rows)
        job["outputs"][0, int(self.relu)] = address(y)
        job["stop"] = rows
        _kernel.convolve(self.isa, job, kernel_threads())
        return y


@dataclass(frozen=True)
class _Norm:
    isa: int
    job: Job
    width: int

    def __call__(self, x: Floats, add: Floats | None = None, /) -> Floats:
        job, rows, y = copied(self.job.record), len(x), np.empty_like(x)
        job["x"], job["addend"] = _checked(x, rows, self.width), _checked(add, rows, self.width)
        job["y"], job["rows"] = address(y), rows
        _kernel.normalize(self.isa, job, kernel_threads())
        return y


@dataclass(frozen=True)
class _Attention:
    isa: int
    job: Job
    head_width: int

    def __call__(self, x: Floats, add: Floats | None = None, /) -> Floats:
        job, rows, heads = copied(self.job.record), len(x), x.shape[1] // (3 * self.head_width)
        y = np.empty((rows, heads * self.head_width), np.float32)
        job["qkv"], job["y"] = _checked(x, rows, 3 * y.shape[1]), address(y)
        job["rows"], job["heads"] = rows, heads
        _kernel.attend(self.isa, job, kernel_threads())
        return y if add is None else y + add


def _checked(x: Floats | None, rows: int, width: int) -> int:
    """The array's address. The kernel trusts it, so its layout is checked here."""
    if x is None:
        return 0
    if x.shape != (rows, width) or x.dtype != np.float32 or not x.flags.c_contiguous:
        raise ValueError(f"expected contiguous float32 {[rows, width]}, not {x.dtype} {x.shape}")
    return address(x)
