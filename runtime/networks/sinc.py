"""torchaudio's default resampler, a Hann-windowed sinc, for networks trained on its output."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_SINC_CROSSINGS, _SINC_ROLLOFF = 6, 0.99


def sinc_resample(samples: Tensor, source_rate: int, target_rate: int) -> Tensor:
    """It lets through aliases that a better filter would remove, so no other can stand in."""
    divisor = math.gcd(source_rate, target_rate)
    step, phases = source_rate // divisor, target_rate // divisor
    cutoff = min(step, phases) * _SINC_ROLLOFF
    reach = math.ceil(_SINC_CROSSINGS * step / cutoff)
    taps = torch.arange(-reach, reach + step).to(samples) / step
    offsets = torch.arange(phases).to(samples)[:, None] / phases
    crossings = ((taps - offsets) * cutoff).clamp(-_SINC_CROSSINGS, _SINC_CROSSINGS)
    window = torch.cos(crossings * math.pi / _SINC_CROSSINGS / 2).square()
    filters = torch.sinc(crossings) * (window * (cutoff / step))  # [phases, taps]
    by_phase = F.conv1d(F.pad(samples, (reach, reach + step))[None], filters[:, None], stride=step)
    return by_phase.T.flatten()[: -(-len(samples) * phases // step)]
