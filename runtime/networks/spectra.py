"""Spectrograms of a clip, as [frames, bands]."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

# Slaney's scale is linear up to a knee, and logarithmic beyond it.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000, 15, math.log(6.4) / 27


def magnitudes(samples: Tensor, window: int, hop: int, floor: float = 1e-8) -> Tensor:
    """One frame for each whole hop. ``floor`` is added to each bin's power."""
    margin = (window - hop) // 2
    frames = F.pad(samples[None], (margin, margin), "reflect")[0].unfold(0, window, hop)
    return (power(frames * torch.hann_window(window).to(samples), window) + floor).sqrt()


def log_mel(magnitudes: Tensor, rate: int, bands: int) -> Tensor:
    """With librosa's bands, up to half the sample rate."""
    highest = _KNEE_MEL + math.log(rate / 2 / _KNEE_HZ) / _LOG_STEP
    mels = torch.linspace(0, highest, bands + 2, dtype=torch.float64)
    above_knee = ((mels - _KNEE_MEL) * _LOG_STEP).exp()
    corners = _KNEE_HZ * torch.where(mels < _KNEE_MEL, mels / _KNEE_MEL, above_knee)
    bank = triangles(bin_hz(2 * (magnitudes.shape[1] - 1), rate), corners)
    bank *= 2 / (corners[2:] - corners[:-2])  # to equal areas
    return (magnitudes @ bank.to(magnitudes)).clamp(min=1e-5).log()


def power(frames: Tensor, size: int) -> Tensor:
    return torch.view_as_real(torch.fft.rfft(frames, size)).square().sum(dim=-1)


def bin_hz(size: int, rate: int) -> Tensor:
    return torch.linspace(0, rate / 2, size // 2 + 1, dtype=torch.float64)


def triangles(bins: Tensor, corners: Tensor) -> Tensor:
    """[bins, bands]. A band rises from one corner to the next, and falls to the one after."""
    beyond, widths = bins[:, None] - corners, corners.diff()
    return torch.minimum(beyond[:, :-2] / widths[:-1], -beyond[:, 2:] / widths[1:]).clamp(min=0)
