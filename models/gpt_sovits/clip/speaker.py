"""ERes2NetV2, the speaker-verification network that v2Pro and v2ProPlus also listen with."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ....runtime.checkpoints.pickles import open_weights
from ....runtime.networks.named import Layers
from ....runtime.networks.sinc import sinc_resample
from .spectra import KALDI_BANDS, KALDI_RATE, SAMPLE_RATE, kaldi_filterbanks

_STRIDES = (1, 2, 2, 2)  # of each stage's first block
_CEILING = 20  # of the blocks' ReLU


class SpeakerModel:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._weights, self._device = open_weights(path), device
        # The embedding's own layer is not used: SoVITS reads the map before it.
        self._names = [
            name
            for name in sorted(self._weights)
            if not name.startswith("seg_") and not name.endswith("num_batches_tracked")
        ]
        self.width = self._weights.shape("layer3_ds.weight")[0] * KALDI_BANDS // math.prod(_STRIDES)

    def tensors(self) -> list[Tensor]:
        return [self._weights[name] for name in self._names]

    def __call__(self, samples: Tensor) -> Tensor:
        """[samples] to [width]: the last two stages' maps, fused, and averaged over time."""
        layers = Layers(self._weights, self._device)
        bands = kaldi_filterbanks(sinc_resample(samples, SAMPLE_RATE, KALDI_RATE))
        x = before = _conv(layers, "conv1", "bn1", bands.T[None, None]).relu_()
        for stage, stride in enumerate(_STRIDES, start=1):
            before = x
            for n in range(self._weights.depth(f"layer{stage}.{{}}.conv1.weight")):
                x = _block(layers.under(f"layer{stage}.{n}"), x, stride if n == 0 else 1)
        before = F.conv2d(before, layers["layer3_ds.weight"], stride=_STRIDES[-1], padding=1)
        return _fuse(layers.under("fuse34"), x, before).mean(dim=-1).flatten()


def _block(layers: Layers, x: Tensor, stride: int) -> Tensor:
    """Groups of channels are convolved in turn, each with the result for the one before."""
    inner = _conv(layers, "conv1", "bn1", x, stride).clamp_(0, _CEILING)
    groups: list[Tensor] = []
    for n, group in enumerate(torch.split(inner, len(layers["convs.0.weight"]), dim=1)):
        if groups and "fuse_models.0.local_att.0.weight" in layers:
            group = _fuse(layers.under(f"fuse_models.{n - 1}"), groups[-1], group)
        elif groups:
            group = groups[-1] + group
        groups.append(_conv(layers, f"convs.{n}", f"bns.{n}", group).clamp_(0, _CEILING))
    if "shortcut.0.weight" in layers:
        x = _conv(layers, "shortcut.0", "shortcut.1", x, stride)
    return _conv(layers, "conv3", "bn3", torch.cat(groups, dim=1)).add_(x).clamp_(0, _CEILING)


def _fuse(layers: Layers, one: Tensor, other: Tensor) -> Tensor:
    """A sum that leans towards one or the other at each place."""
    layers = layers.under("local_att")
    hidden = F.silu(_conv(layers, "0", "1", torch.cat([one, other], dim=1)))
    return one + other + _conv(layers, "3", "4", hidden).tanh_() * (one - other)


def _conv(layers: Layers, name: str, norm: str, x: Tensor, stride: int = 1) -> Tensor:
    """A convolution and its batch norm."""
    weight, bias = layers.pair(name)
    x = F.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)
    statistics = layers[f"{norm}.running_mean"], layers[f"{norm}.running_var"]
    return F.batch_norm(x, *statistics, *layers.pair(norm))
