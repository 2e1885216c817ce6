"""The stochastic duration predictor: a normalising flow, run backwards from noise."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...runtime.networks.sentence import Floats, SentenceLayers
from .vits import SeparableStack, Vits

# The spline's constants are VITS's. Outside its bound it is the identity.
_BOUND = 5.0
_LEAST_BIN = 1e-3
_LEAST_SLOPE = 1e-3


class DurationPredictor:
    def __init__(self, vits: Vits, layers: SentenceLayers) -> None:
        context = vits.duration_context
        self._width = len(context.first.weight)
        bias = context.first.bias
        assert bias is not None
        self._speaker_biases: Floats = bias.reshape(vits.speakers, -1)
        self._context = _Stack(replace(context, first=replace(context.first, bias=None)), layers)
        self._flows = [_Stack(flow, layers) for flow in vits.duration_flows]
        self._shift, self._scale = vits.duration_shift, vits.duration_scale

    def __call__(self, hidden: Floats, noise: Floats, speaker: int) -> Generator[int, None, Floats]:
        """Map hidden states and noise [2, phonemes] to each phoneme's length in frames.

        It pauses after each flow, and yields how many ids went through.
        """
        context = self._context(hidden, np.tile(self._speaker_biases[speaker], (len(hidden), 1)))
        moved, fixed = noise
        for flow in self._flows:
            knots = flow(fixed[:, None].copy(), context)
            fixed, moved = _invert_spline(moved, knots, self._width**-0.5), fixed
            yield len(hidden)
        frames: Floats = np.exp((fixed - self._shift) * self._scale)
        return frames


def at_speed(frames: NDArray[np.int64], speed: float) -> NDArray[np.int64]:
    """Lengths whose sum is that of ``frames`` over ``speed``, to the nearest frame.

    Many ids have one frame and are slurred with none, so the others make up for them.
    """
    total = frames.sum() / speed
    spare = np.maximum(frames / speed - 1, 0)
    lengths = min(total / len(frames), 1) + spare * max(total - len(frames), 0) / (spare.sum() or 1)
    return np.asarray(np.diff(np.floor(lengths.cumsum() + 0.5), prepend=0), np.int64)


class _Stack:
    def __init__(self, weights: SeparableStack, layers: SentenceLayers) -> None:
        self._first = layers.conv(weights.first)
        self._units = [
            (layers.norm(unit.spread), layers.conv(unit.mix), layers.norm(unit.norm))
            for unit in weights.units
        ]
        self._last = layers.conv(weights.last)

    def __call__(self, x: Floats, condition: Floats) -> Floats:
        x = self._first(x, condition)
        for spread, mix, norm in self._units:
            x = norm(mix(spread(x)), x)
        return self._last(x)


def _invert_spline(y: Floats, knots: Floats, temperature: float) -> Floats:
    """Invert a monotonic rational-quadratic spline (Durkan et al., 2019) for each phoneme.

    ``knots`` holds each bin's raw width, then each raw height, then the inner knots' raw slopes.
    """
    count, bins = len(y), (knots.shape[1] + 1) // 3
    raw = np.ascontiguousarray(knots.T, np.float64)
    sizes = raw[: 2 * bins].reshape(2, bins, count) * temperature
    sizes = np.exp(sizes - sizes.max(axis=1, keepdims=True))
    sizes = _LEAST_BIN + (1 - _LEAST_BIN * bins) * sizes / sizes.sum(axis=1, keepdims=True)
    sizes *= 2 * _BOUND
    starts = sizes.cumsum(axis=1) - sizes - _BOUND
    slopes = np.ones((bins + 1, count))
    slopes[1:-1] = _LEAST_SLOPE + np.logaddexp(0, raw[2 * bins :])

    inside = np.clip(y, -_BOUND, _BOUND)
    at, each = (inside >= starts[1, 1:]).sum(axis=0), np.arange(count)
    (left, bottom), (width, height) = starts[:, at, each], sizes[:, at, each]
    slope, rise, mean_slope = slopes[at, each], inside - bottom, height / width
    bend = rise * (slope + slopes[at + 1, each] - 2 * mean_slope)
    a, b, c = height * (mean_slope - slope) + bend, height * slope - bend, -mean_slope * rise
    fraction = 2 * c / (-b - np.sqrt(np.maximum(b * b - 4 * a * c, 0)))
    return np.where(inside == y, left + fraction * width, y).astype(np.float32)
