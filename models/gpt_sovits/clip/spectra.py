"""The mel spectra of a clip that GPT-SoVITS was trained on. Both are [frames, bands]."""

import torch
from torch import Tensor

from ....runtime.networks.spectra import bin_hz, log_mel, magnitudes, power, triangles

SAMPLE_RATE, KALDI_RATE = 32_000, 16_000
KALDI_BANDS = 80

_MEL_BANDS, _MEL_WINDOW, _MEL_HOP = 100, 1280, 320
_KALDI_WINDOW, _KALDI_HOP, _KALDI_FFT, _KALDI_LOWEST_HZ = 400, 160, 512, 20
_PRE_EMPHASIS, _POVEY_POWER = 0.97, 0.85


def prompt_mel(samples: Tensor) -> Tensor:
    """Normalised, as the DiT reads and writes it."""
    return (log_mel(magnitudes(samples, _MEL_WINDOW, _MEL_HOP), SAMPLE_RATE, _MEL_BANDS) + 5) / 7


def kaldi_filterbanks(samples: Tensor) -> Tensor:
    """Kaldi's log mel energies, with its defaults but no dither, of samples at ``KALDI_RATE``."""
    frames = samples.unfold(0, _KALDI_WINDOW, _KALDI_HOP)
    frames = frames - frames.mean(dim=1, keepdim=True)
    frames = frames - _PRE_EMPHASIS * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
    window = torch.hann_window(_KALDI_WINDOW, periodic=False).pow(_POVEY_POWER)
    ends = _kaldi_mel(torch.tensor([_KALDI_LOWEST_HZ, KALDI_RATE / 2], dtype=torch.float64))
    corners = torch.linspace(ends[0], ends[1], KALDI_BANDS + 2, dtype=torch.float64)
    bank = triangles(_kaldi_mel(bin_hz(_KALDI_FFT, KALDI_RATE)), corners)
    energies = power(frames * window.to(samples), _KALDI_FFT) @ bank.to(samples)
    return energies.clamp(min=torch.finfo(torch.float32).eps).log()


def _kaldi_mel(hz: Tensor) -> Tensor:
    return 1127 * (hz / 700).log1p()
