"""The layers of ``networks/sentence.py`` on the fused kernel."""

import numpy as np
import torch

from ...networks.layers import Conv, LeakyRelu
from ...networks.program import INPUT, View, lower_conv
from ...networks.sentence import Attention, Floats, Function, Norm
from . import _kernel
from .packing import floats, pack
from .records import ATTENTION, NORM, Arena, address, choose_isa, copied


class FusedSentenceLayers:
    """Each call fills in a copy of its job, so any thread may make it."""

    def __init__(self) -> None:
        self._isa = choose_isa()
        self._arena = Arena()

    def conv(self, layer: Conv, *, relu: bool = False) -> Function:
        out, width, _ = layer.weight.shape
        op = lower_conv(layer, View(INPUT, 0, width))
        op.activation = LeakyRelu(0.0) if relu else None
        template, _ = pack(op, self._isa.lanes, self._arena)

        def run(x: Floats, add: Floats | None = None, /) -> Floats:
            job, rows = copied(template), len(x)
            y = np.empty((rows, out), np.float32)
            job["views"][0, 0] = (_checked(x, rows, width), width, 0, rows)
            job["views"][0, 1] = (_checked(add, rows, out), out, 0, rows)
            job["outputs"][0, int(relu)] = address(y)
            job["stop"] = rows
            _kernel.convolve(self._isa.number, job, torch.get_num_threads())
            return y

        return run

    def norm(self, layer: Norm) -> Function:
        width, template = len(layer.gamma), np.zeros(1, NORM)
        template["gamma"] = self._arena.keep(floats(layer.gamma))
        template["beta"] = self._arena.keep(floats(layer.beta))
        template["channels"], template["gelu"], template["epsilon"] = width, layer.gelu, 1e-5
        if conv := layer.depthwise:
            op = lower_conv(conv, View(INPUT, 0, 1))
            template["weights"] = self._arena.keep(floats(op.weight))
            template["bias"] = self._arena.keep(floats(op.bias))
            template["taps"], template["dilation"] = op.taps, op.dilation

        def run(x: Floats, add: Floats | None = None, /) -> Floats:
            job, rows, y = copied(template), len(x), np.empty_like(x)
            job["x"], job["addend"] = _checked(x, rows, width), _checked(add, rows, width)
            job["y"], job["rows"] = address(y), rows
            _kernel.normalize(self._isa.number, job, torch.get_num_threads())
            return y

        return run

    def attention(self, layer: Attention) -> Function:
        (offsets, width), template = layer.relative_keys.shape, np.zeros(1, ATTENTION)
        template["relative_keys"] = self._arena.keep(floats(layer.relative_keys))
        template["relative_values"] = self._arena.keep(floats(layer.relative_values))
        template["width"], template["window"] = width, offsets // 2

        def run(x: Floats, add: Floats | None = None, /) -> Floats:
            job, rows, heads = copied(template), len(x), x.shape[1] // (3 * width)
            y = np.empty((rows, heads * width), np.float32)
            job["qkv"], job["y"] = _checked(x, rows, 3 * heads * width), address(y)
            job["rows"], job["heads"] = rows, heads
            _kernel.attend(self._isa.number, job, torch.get_num_threads())
            return y if add is None else y + add

        return run


def _checked(x: Floats | None, rows: int, width: int) -> int:
    """The array's address. The kernel trusts it, so its layout is checked here."""
    if x is None:
        return 0
    if x.shape != (rows, width) or x.dtype != np.float32 or not x.flags.c_contiguous:
        raise ValueError(f"expected contiguous float32 {[rows, width]}, not {x.dtype} {x.shape}")
    return address(x)
