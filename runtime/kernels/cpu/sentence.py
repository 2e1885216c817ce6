"""The layers of ``networks/sentence.py`` on the fused kernel.

Each call fills in a copy of its job, so any thread may make it.
"""

from dataclasses import dataclass

import numpy as np

from ...devices.cores import kernel_threads
from ...networks.layers import Conv, Floats, LeakyRelu
from ...networks.ops import INPUT, View
from ...networks.program import lower_conv
from ...networks.sentence import Attention, Function, Norm
from . import _kernel
from .packing import pack
from .records import ATTENTION, CONV, NORM, Arena, Job, address, choose_isa, numbered

# The words of each job that change from call to call.
_CONV = numbered(CONV)[0]
_CONV_PLACES = [
    np.array([*_CONV["views"][0].item(), *_CONV["views"][1].item(), output, _CONV["stop"]])
    for output in _CONV["outputs"]
]
_NORM_PLACES = np.array(numbered(NORM)[["x", "addend", "y", "rows"]].item())
_ATTENTION_PLACES = np.array(numbered(ATTENTION)[["qkv", "y", "rows", "heads"]].item())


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
        rows, width, out = len(x), self.width, self.out
        y = np.empty((rows, out), np.float32)
        source = _checked(x, rows, width), width, 0, rows
        addend = _checked(add, rows, out), out, 0, rows
        job = self.job.filled(_CONV_PLACES[self.relu], *source, *addend, address(y), rows)
        _kernel.convolve(self.isa, job, kernel_threads())
        return y


@dataclass(frozen=True)
class _Norm:
    isa: int
    job: Job
    width: int

    def __call__(self, x: Floats, add: Floats | None = None, /) -> Floats:
        rows, y = len(x), np.empty_like(x)
        inputs = _checked(x, rows, self.width), _checked(add, rows, self.width)
        job = self.job.filled(_NORM_PLACES, *inputs, address(y), rows)
        _kernel.normalize(self.isa, job, kernel_threads())
        return y


@dataclass(frozen=True)
class _Attention:
    isa: int
    job: Job
    head_width: int

    def __call__(self, x: Floats, add: Floats | None = None, /) -> Floats:
        rows, heads = len(x), x.shape[1] // (3 * self.head_width)
        y = np.empty((rows, heads * self.head_width), np.float32)
        qkv = _checked(x, rows, 3 * y.shape[1])
        job = self.job.filled(_ATTENTION_PLACES, qkv, address(y), rows, heads)
        _kernel.attend(self.isa, job, kernel_threads())
        return y if add is None else y + add


def _checked(x: Floats | None, rows: int, width: int) -> int:
    """The array's address. The kernel trusts it, so its layout is checked here."""
    if x is None:
        return 0
    if x.shape != (rows, width) or x.dtype != np.float32 or not x.flags.c_contiguous:
        raise ValueError(f"expected contiguous float32 {[rows, width]}, not {x.dtype} {x.shape}")
    return address(x)
