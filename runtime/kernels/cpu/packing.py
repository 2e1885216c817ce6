"""Lays an op's weights out in the order that the kernel reads them."""

import numpy as np

from ...networks.layers import Floats, LeakyRelu
from ...networks.ops import AttentionOp, DepthwiseOp, NormOp, Op
from .records import CONV, Arena, Job

_DIRECT, _PAIRED, _COLUMN, _DEPTHWISE, _NORM, _ATTENTION = range(6)  # METHOD_* in kernel.h
# As in paired.h. More points than these would cost too much accuracy in float32.
_POINTS = (0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5)
_MOST_SPAN = len(_POINTS)
# With fewer columns, transforming the input costs more than the products that it saves.
_LEAST_PAIRED_COLUMNS = 16
# Paired, two taps have half as many weights again. A layer larger than this waits for them.
_MOST_TWO_TAP_WEIGHTS = 1 << 22
_MOST_TILE_ROWS = 12  # of any instruction set


def pack(op: Op, lanes: int, arena: Arena) -> tuple[Job, int]:
    """A job with all its constant fields filled in, and the bytes between speakers' biases."""
    bias = _panels(op.bias, op.gated, lanes)
    job = Job(CONV)
    match op:
        case NormOp():
            job["method"], job["centres"], job["epsilon"] = _NORM, op.centres, op.epsilon
        case AttentionOp():
            job["method"], job["heads"], job["lookback"] = _ATTENTION, op.heads, op.lookback
            job["slots"] = _slots(op, lanes)
            # With one channel of a pair turning backwards, both take the same arithmetic.
            turns = np.stack([-op.turns, op.turns], axis=1).ravel()
            job.point(
                "weights", arena.hold(np.pad(turns, (0, -len(turns) % lanes)).view(np.float32))
            )
        case _:
            job["method"], spans, weights = _pack_weights(op, lanes)
            job.record["spans"][0, : len(spans)] = spans
            job.point("weights", arena.hold(weights))
    job.point("bias", arena.hold(bias))
    job.point("zeros", arena.zeros(op.source.width))
    job["taps"], job["first_tap"], job["dilation"] = op.taps, op.first_tap, op.dilation
    job["depth"], job["columns"] = op.source.width, op.columns
    job["gate"], job["scale"] = op.gate_code, op.scale
    job["activation"] = op.activation_code
    if isinstance(op.activation, LeakyRelu):
        job["slope"] = op.activation.slope
    if snake := op.snake:
        job.point("alpha", arena.hold(snake[0]))
        job.point("gain", arena.hold(snake[1]))
    return job, bias[0].nbytes if len(bias) > 1 else 0


def kept_floats(op: AttentionOp, lanes: int) -> int:
    """The size of a stream's keys and values, as windowed.h lays them out."""
    padded = op.head_width + -op.head_width % (2 * lanes)
    return op.heads * _slots(op, lanes) * (op.head_width + padded)


def _slots(op: AttentionOp, lanes: int) -> int:
    """A tile keeps the keys of all its rows before the first of them looks back."""
    needed = op.lookback + _MOST_TILE_ROWS
    return needed + -needed % (2 * lanes)


def _pack_weights(op: Op, lanes: int) -> tuple[int, list[int], Floats]:
    """The method that suits the op, its groups of taps, and the weights as it reads them."""
    if isinstance(op, DepthwiseOp):
        return _DEPTHWISE, [], op.weight
    whole_vectors = (0, 0), (0, -op.source.width % lanes), (0, 0)
    if op.weight.shape[2] == 1 and not op.addends and not op.snake:
        return _COLUMN, [], np.pad(op.weight, whole_vectors)
    spans = _choose_spans(op)
    weight = np.pad(_transform(op.weight, spans), whole_vectors) if spans else op.weight
    panels = _panels(weight, op.gated, lanes).transpose(2, 0, 1, 3)
    return _PAIRED if spans else _DIRECT, spans, panels


def _choose_spans(op: Op) -> list[int]:
    """The groups of taps that paired.h takes, or none if the op should run tap by tap."""
    taps, _, columns = op.weight.shape
    pairs = op.weight.size <= _MOST_TWO_TAP_WEIGHTS if taps == 2 else taps % 2 and taps > 1
    if not pairs or taps >= 2 * _MOST_SPAN or columns < _LEAST_PAIRED_COLUMNS:
        return []
    return [taps] if taps <= _MOST_SPAN else [_MOST_SPAN, taps - _MOST_SPAN + 1]


def _transform(weight: Floats, spans: list[int]) -> Floats:
    """Map taps to Winograd products: each group's polynomial at its points, and at infinity."""
    if spans == [2]:
        return np.stack([*weight, weight[0] + weight[1]])
    taps = weight.astype(np.float64, order="C").reshape(len(weight), -1)
    products = []
    for first, span in zip((0, len(weight) - spans[-1]), spans, strict=False):
        points = np.array(_POINTS[:span])
        powers = np.insert(np.vander(points, increasing=True), 1, np.eye(span)[-1], axis=0)
        if first:
            powers[:, 0] = 0  # the two groups overlap by one tap
        # These sums are exact, so with the division last no library's order of summing shows.
        values = powers @ taps[first : first + span]
        values /= np.insert((points[:, None] - points + np.eye(span)).prod(axis=1), 1, 1)[:, None]
        products.append(values)
    return np.concatenate(products, dtype=np.float32).reshape(-1, *weight.shape[1:])


def _panels(values: Floats, gated: bool, lanes: int) -> Floats:
    """Cut the last axis into zero-padded panels of two vectors: [..., panel, 2 * lanes]."""
    halves = np.split(values, 2 if gated else 1, axis=-1)
    width = 2 * lanes // len(halves)
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -halves[0].shape[-1] % width)]
    cut = [np.pad(half, padding).reshape(*values.shape[:-1], -1, width) for half in halves]
    return np.concatenate(cut, axis=-1)
