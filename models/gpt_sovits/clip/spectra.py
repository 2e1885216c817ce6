"""The three views of a clip's spectrum that GPT-SoVITS was trained on. All are [frames, bands]."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

SAMPLE_RATE, KALDI_RATE = 32_000, 16_000
KALDI_BANDS = 80

_MEL_BANDS, _MEL_WINDOW, _MEL_HOP = 100, 1280, 320
# Slaney's scale is linear up to a knee, and logarithmic beyond it.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000, 15, math.log(6.4) / 27
_KALDI_WINDOW, _KALDI_HOP, _KALDI_FFT, _KALDI_LOWEST_HZ = 400, 160, 512, 20
_PRE_EMPHASIS, _POVEY_POWER = 0.97, 0.85


def magnitudes(samples: Tensor, window: int, hop: int) -> Tensor:
    """One frame for each whole hop."""
    margin = (window - hop) // 2
    frames = F.pad(samples[None], (margin, margin), "reflect")[0].unfold(0, window, hop)
    return (_power(frames * torch.hann_window(window).to(samples), window) + 1e-8).sqrt()


def prompt_mel(samples: Tensor) -> Tensor:
    """Normalised, as the DiT reads and writes it."""
    highest = _KNEE_MEL + math.log(SAMPLE_RATE / 2 / _KNEE_HZ) / _LOG_STEP
    mels = torch.linspace(0, highest, _MEL_BANDS + 2, dtype=torch.float64)
    above_knee = ((mels - _KNEE_MEL) * _LOG_STEP).exp()
    corners = _KNEE_HZ * torch.where(mels < _KNEE_MEL, mels / _KNEE_MEL, above_knee)
    bank = _triangles(_bin_hz(_MEL_WINDOW, SAMPLE_RATE), corners)
    bank *= 2 / (corners[2:] - corners[:-2])  # to equal areas
    mel = magnitudes(samples, _MEL_WINDOW, _MEL_HOP) @ bank.to(samples)
    return (mel.clamp(min=1e-5).log() + 5) / 7


def kaldi_filterbanks(samples: Tensor) -> Tensor:
    """Kaldi's log mel energies, with its defaults but no dither, of samples at ``KALDI_RATE``."""
    frames = samples.unfold(0, _KALDI_WINDOW, _KALDI_HOP)
    frames = frames - frames.mean(dim=1, keepdim=True)
    frames = frames - _PRE_EMPHASIS * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
    window = torch.hann_window(_KALDI_WINDOW, periodic=False).pow(_POVEY_POWER)
    ends = _kaldi_mel(torch.tensor([_KALDI_LOWEST_HZ, KALDI_RATE / 2], dtype=torch.float64))
    corners = torch.linspace(ends[0], ends[1], KALDI_BANDS + 2, dtype=torch.float64)
    bank = _triangles(_kaldi_mel(_bin_hz(_KALDI_FFT, KALDI_RATE)), corners)
    energies = _power(frames * window.to(samples), _KALDI_FFT) @ bank.to(samples)
    return energies.clamp(min=torch.finfo(torch.float32).eps).log()


def _power(frames: Tensor, size: int) -> Tensor:
    return torch.view_as_real(torch.fft.rfft(frames, size)).square().sum(dim=-1)


def _bin_hz(size: int, rate: int) -> Tensor:
    return torch.linspace(0, rate / 2, size // 2 + 1, dtype=torch.float64)


def _kaldi_mel(hz: Tensor) -> Tensor:
    return 1127 * (hz / 700).log1p()


def _triangles(bins: Tensor, corners: Tensor) -> Tensor:
    """[bins, bands]. A band rises from one corner to the next, and falls to the one after."""
    beyond, widths = bins[:, None] - corners, corners.diff()
    return torch.minimum(beyond[:, :-2] / widths[:-1], -beyond[:, 2:] / widths[1:]).clamp(min=0)
