"""The layers and blocks that Kokoro's three networks are made of."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...runtime.networks.sentence import Floats
from ...runtime.networks.whole.kernels import ActivatedConv, Array, Kernels, Packed
from ...runtime.networks.whole.passes import Pass, Signal
from .export import Export

LEAKY_SLOPE = 0.2
_DILATIONS = (1, 3, 5)


class Builder:
    """Packs one network's layers, and gathers all that its norms make of the style."""

    def __init__(self, export: Export, kernels: Kernels, *, precise: bool) -> None:
        self.export = export
        self.kernels = kernels
        self._precise = precise
        self._style_layers: list[tuple[Floats, Floats]] = []

    def read(self, name: str, dilation: int = 1) -> ActivatedConv:
        """A convolution that keeps its length, or a linear layer."""
        weight = np.atleast_3d(self.export[f"{name}.weight"]).T
        has_bias = f"{name}.bias" in self.export
        bias = self.export[f"{name}.bias"] if has_bias else np.zeros(weight.shape[2], np.float32)
        return ActivatedConv(weight, bias, -(len(weight) // 2) * dilation, dilation)

    def pack(self, layer: ActivatedConv, **changes: Any) -> Packed:
        _, depth, columns = layer.weight.shape
        layer = replace(layer, **{"precise": self._precise, **changes})
        if layer.bias.shape != (columns,) or (
            layer.alpha is not None and len(layer.alpha) != depth
        ):
            raise ValueError("a layer's tensors do not match")
        return self.kernels.pack(layer)

    def conv(self, name: str, dilation: int = 1, **changes: Any) -> Packed:
        return self.pack(self.read(name, dilation), **changes)

    def affine(self, gains: str, shifts: str) -> Signal:
        """A layer norm's own."""
        both = np.concatenate([self.export[gains], self.export[shifts]])
        return Signal(0, 1, self.kernels.constant(both[None, None]))

    def styled(self, name: str) -> slice:
        """Where a norm's gains and shifts will be among the outputs of ``style_layer``."""
        weight, bias = self.export[f"{name}.fc.weight"], self.export[f"{name}.fc.bias"].copy()
        bias[: len(bias) // 2] += 1
        start = sum(len(each) for _, each in self._style_layers)
        self._style_layers.append((weight, bias))
        return slice(start, start + len(bias))

    def style_layer(self) -> Packed:
        weights, biases = map(np.concatenate, zip(*self._style_layers, strict=True))
        return self.pack(ActivatedConv(weights.T[None], biases), precise=True)


class Styled(NamedTuple):
    """A pass, with what the style asks of each norm in it."""

    work: Pass
    styles: Signal

    @classmethod
    def of(cls, work: Pass, layer: Packed, style: Signal) -> "Styled":
        """``style`` is the same in every row."""
        first = work.apply(lambda rows: rows[:, :1], style, shape=(0, 1))
        return cls(work, work.convolve(layer, first))

    def wanted(self, norm: slice) -> Signal:
        return self.work.columns(self.styles, norm)

    def fit(self, x: Signal, norm: slice) -> Signal:
        return self.work.fit(x, self.wanted(norm), (norm.stop - norm.start) // 2)


class Lstm:
    """Both directions, side by side."""

    def __init__(self, builder: Builder, name: str, **changes: Any) -> None:
        def both(tensor: str) -> Floats:
            ways = (builder.export[f"{name}.{tensor}_l0{way}"] for way in ("", "_reverse"))
            return np.concatenate(list(ways))

        recurrent = both("weight_hh")
        self._width = width = recurrent.shape[1]
        self._weight = builder.kernels.pack_recurrent(recurrent.reshape(2, 4, width, width))
        inputs = both("weight_ih").reshape(8 * width, -1).T[None]
        self._gates = builder.pack(
            ActivatedConv(inputs, both("bias_ih") + both("bias_hh")), **changes
        )

    def __call__(self, work: Pass, x: Signal) -> Signal:
        return work.recur(self._weight, work.convolve(self._gates, x), self._width)


class ResidualBlock:
    """Twice a norm, a leaky ReLU and a convolution. One with a ``pool`` doubles the rate."""

    def __init__(self, builder: Builder, name: str) -> None:
        export, leaky = builder.export, {"activation": "leaky_relu", "slope": LEAKY_SLOPE}
        self._norms = builder.styled(f"{name}.norm1"), builder.styled(f"{name}.norm2")
        self._pool = self._shortcut = None
        if f"{name}.pool.bias" in export:
            taps, bias = export[f"{name}.pool.weight"][:, 0].T, export[f"{name}.pool.bias"]
            self._pool = builder.kernels.constant(np.vstack([taps, bias]))
        if f"{name}.conv1x1.weight" in export:
            self._shortcut = builder.conv(f"{name}.conv1x1")
        self._first = builder.pack(
            builder.read(f"{name}.conv1"), **({} if self._doubles else leaky)
        )
        self._second = builder.pack(builder.read(f"{name}.conv2"), **leaky)

    @property
    def _doubles(self) -> bool:
        return self._pool is not None

    def __call__(self, styled: Styled, x: Signal) -> Signal:
        work, affine = styled.work, styled.fit(x, self._norms[0])
        shortcut = work.convolve(self._shortcut, x) if self._shortcut else x
        if self._doubles:
            doubled = 2 * x.rate, 0
            shortcut = work.apply(lambda s: _interleave(work, s, s), shortcut, shape=doubled)
            pooled = work.apply(
                lambda *a: self._upsample(work, x.rate, *a), x, affine, shape=doubled
            )
            y = work.convolve(self._first, pooled)
        else:
            y = work.convolve(self._first, x, affine)
        affine = styled.fit(y, self._norms[1])
        return work.convolve(self._second, y, affine, add=[shortcut], scale=math.sqrt(0.5))

    def _upsample(self, work: Pass, rate: int, x: Array, affine: Array) -> Array:
        """The norm, the leaky ReLU, and a transposed convolution of each channel alone."""
        assert self._pool is not None
        xp, channels, (early, middle, late, bias) = work.kernels.xp, x.shape[2], self._pool
        x = x * affine[:, :, :channels] + affine[:, :, channels:]
        x = zero_past(work, xp.maximum(x, LEAKY_SLOPE * x), work.frames * rate)
        between = x * late + bias
        between[:, :-1] += x[:, 1:] * early
        return _interleave(work, x * middle + bias, between)


class SnakeStack:
    """Three residual pairs of a norm, Snake and a convolution."""

    def __init__(self, builder: Builder, name: str) -> None:
        def layer(half: int, n: int, dilation: int) -> tuple[slice, Packed]:
            alpha = builder.export[f"{name}.alpha{half}.{n}"].ravel()
            conv = builder.conv(
                f"{name}.convs{half}.{n}", dilation, activation="snake", alpha=alpha
            )
            return builder.styled(f"{name}.adain{half}.{n}"), conv

        self._pairs = [(layer(1, n, d), layer(2, n, 1)) for n, d in enumerate(_DILATIONS)]

    def __call__(
        self, styled: Styled, x: Signal, spare: list[Signal], add: Sequence[Signal], scale: float
    ) -> Signal:
        """``scale * (stack(x) + add)``, written over ``add``.

        ``spare`` lends signals of that shape to write over, and gets back those that are free:
        fresh memory would cost a CPU a fifth of its time.
        """
        work, y = styled.work, x
        for n, ((norm, conv), (next_norm, next_conv)) in enumerate(self._pairs, start=1):
            inner = work.convolve(conv, y, styled.fit(y, norm), over=spare.pop() if spare else None)
            affine = styled.fit(inner, next_norm)
            if n < len(self._pairs):
                over = y if y is not x else spare.pop() if spare else None
                y = work.convolve(next_conv, inner, affine, add=[y], over=over)
            else:
                spare += [y] if add else []
                over = add[0] if add else y
                y = work.convolve(next_conv, inner, affine, add=[y, *add], scale=scale, over=over)
            spare.append(inner)
        return y


def zero_past(work: Pass, x: Array, rows: Array) -> Array:
    """Clear what lies beyond each segment's ``rows``, which may be anything."""
    inside = work.kernels.arange(x.shape[1])[None, :, None] < rows[:, None, None]
    return work.kernels.xp.where(inside, x, 0)


def _interleave(work: Pass, even: Array, odd: Array) -> Array:
    return work.kernels.xp.concatenate([even, odd], axis=2).reshape(len(even), -1, even.shape[2])
