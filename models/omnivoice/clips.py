"""Prepares a reference clip as the model's authors do, so that it gives the same codes."""

import numpy as np
from numpy.typing import NDArray

from ...codecs.decoder import Samples
from .shaping import SILENCE_RMS

CLIP_RMS = 0.1  # quieter clips are raised to this, and their speech is lowered to match
_FULL_SCALE = 32768
# Times are in milliseconds.
_HOP = 10
_PAUSE, _LEAD, _TAIL = 200, 100, 200

_Pcm = NDArray[np.int16]


def prepare_clip(samples: Samples, sample_rate: int) -> Samples:
    """Raise the level and shorten silences."""
    rms = float(np.sqrt(np.mean(np.square(samples))))
    if 0 < rms < CLIP_RMS:
        samples = samples * CLIP_RMS / rms
    pcm = np.clip(samples * _FULL_SCALE, -_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)
    clip = _by_millisecond(pcm, sample_rate // 1000)
    keep = np.ones(len(clip), bool)
    for start, stop in _silences(clip, _PAUSE, SILENCE_RMS):
        keep[start + _PAUSE if start else 0 : stop - _PAUSE if stop < len(clip) else stop] = False
    clip = _drop_lead(clip[keep], _LEAD)
    clip = _drop_lead(clip[::-1], _TAIL)[::-1]
    return (clip.ravel() / _FULL_SCALE).astype(np.float32)


def _by_millisecond(pcm: _Pcm, width: int) -> _Pcm:
    """One row a millisecond, the length rounded to the nearest."""
    rows = round(len(pcm) / width)
    return np.pad(pcm, (0, width))[: rows * width].reshape(rows, width)


def _quiet(clip: _Pcm, starts: NDArray[np.int64], window: int, level: float) -> NDArray[np.bool_]:
    """Whether each window's RMS, in whole steps of the 16-bit scale, is under ``level``."""
    energy = np.concatenate([[0], np.square(clip, dtype=np.int64).sum(axis=1).cumsum()])
    stops = np.minimum(starts + window, len(clip))
    power = (energy[stops] - energy[starts]) / ((stops - starts) * clip.shape[1])
    quiet: NDArray[np.bool_] = np.floor(np.sqrt(power)) < level * _FULL_SCALE
    return quiet


def _silences(clip: _Pcm, window: int, level: float) -> list[tuple[int, int]]:
    """The stretches that quiet windows cover."""
    if len(clip) < window:
        return []
    starts = np.append(np.arange(0, len(clip) - window, _HOP), len(clip) - window)
    stretches: list[tuple[int, int]] = []
    for start in starts[_quiet(clip, starts, window, level)].tolist():
        joins = stretches and start <= stretches[-1][1]
        stretches.append((stretches.pop()[0] if joins else start, start + window))
    return stretches


def _drop_lead(clip: _Pcm, keep: int) -> _Pcm:
    starts = np.arange(0, len(clip), _HOP)
    sound = starts[~_quiet(clip, starts, _HOP, SILENCE_RMS)]
    return clip[max(0, sound[0] - keep) :] if len(sound) else clip[:0]
