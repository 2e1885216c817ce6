"""ECAPA-TDNN, which sums a voice up in one vector of the talker's width."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ...codecs.audio.pcm import Samples
from ...runtime.checkpoints.weights import Weights, fingerprint
from ...runtime.devices.choice import unrounded_convolutions
from ...runtime.networks.named import Layers, layer_shapes
from ...runtime.networks.spectra import log_mel, magnitudes
from .config import SpeakerConfig

SAMPLE_RATE = 24_000
_BANDS, _WINDOW, _HOP, _POWER_FLOOR = 128, 1024, 256, 1e-9


def speaker_shapes(config: SpeakerConfig, width: int) -> dict[str, tuple[int, ...]]:
    channels, kernels = config.enc_channels, config.enc_kernel_sizes
    groups, squeezed = config.enc_res2net_scale, config.enc_se_channels
    joined, attention = channels[-1], config.enc_attention_channels
    convolutions = {"blocks.0.conv": (channels[0], _BANDS, kernels[0])}
    for n, own in enumerate(channels[1:-1], start=1):
        block, part = f"blocks.{n}", (own // groups, own // groups, kernels[n])
        convolutions |= {f"{block}.tdnn{m}.conv": (own, own, 1) for m in (1, 2)}
        convolutions |= {f"{block}.res2net_block.blocks.{m}.conv": part for m in range(groups - 1)}
        convolutions[f"{block}.se_block.conv1"] = squeezed, own, 1
        convolutions[f"{block}.se_block.conv2"] = own, squeezed, 1
    convolutions["mfa.conv"] = joined, joined, kernels[-1]
    convolutions["asp.tdnn.conv"] = attention, 3 * joined, 1
    convolutions["asp.conv"] = joined, attention, 1
    convolutions["fc"] = width, 2 * joined, 1
    shapes: dict[str, tuple[int, ...]] = {}
    for name, shape in convolutions.items():
        shapes |= layer_shapes(name, *shape)
    return shapes


class SpeakerEncoder:
    """Its weights are checked at once, but are on the device only during a call."""

    def __init__(
        self, weights: Weights, config: SpeakerConfig, width: int, device: torch.device
    ) -> None:
        weights = weights.under("speaker_encoder.")
        weights.check(shapes := speaker_shapes(config, width))
        self._layers = Layers(weights, device)
        self._dilations, self._groups = config.enc_dilations, config.enc_res2net_scale
        self.fingerprint = fingerprint(weights[name] for name in shapes)

    @torch.no_grad()
    @unrounded_convolutions()
    def __call__(self, samples: Samples) -> NDArray[np.float32]:
        layers, (first, *dilations, last) = self._layers, self._dilations
        spectrum = magnitudes(torch.tensor(samples), _WINDOW, _HOP, _POWER_FLOOR)
        x = log_mel(spectrum, SAMPLE_RATE, _BANDS).T.to(layers.device)
        x, outputs = _delay_layer(layers, "blocks.0", x, first), []
        for n, dilation in enumerate(dilations, start=1):
            x = x + _block(layers.under(f"blocks.{n}"), x, dilation, self._groups)
            outputs.append(x)
        x = _delay_layer(layers, "mfa", torch.cat(outputs), last)
        return layers.conv("fc", _pooled(layers.under("asp"), x))[:, 0].numpy(force=True)


def _delay_layer(layers: Layers, name: str, x: Tensor, dilation: int = 1) -> Tensor:
    weight, bias = layers.pair(f"{name}.conv")
    reach = dilation * (weight.shape[2] - 1)
    x = F.pad(x, (reach // 2, reach - reach // 2), "reflect")
    return F.conv1d(x, weight, bias, dilation=dilation).relu()


def _block(layers: Layers, x: Tensor, dilation: int, groups: int) -> Tensor:
    """Res2Net, in which each group of channels also hears the one before, and then a gate."""
    parts = list(_delay_layer(layers, "tdnn1", x).chunk(groups))
    for n in range(1, groups):
        heard = parts[n] + parts[n - 1] if n > 1 else parts[n]
        parts[n] = _delay_layer(layers, f"res2net_block.blocks.{n - 1}", heard, dilation)
    x = _delay_layer(layers, "tdnn2", torch.cat(parts))
    squeezed = layers.conv("se_block.conv1", x.mean(dim=1, keepdim=True)).relu()
    return x * layers.conv("se_block.conv2", squeezed).sigmoid()


def _pooled(layers: Layers, x: Tensor) -> Tensor:
    """Each channel's mean and deviation, over the moments that attention picks for it."""
    overall = _statistics(x, 1 / x.shape[1]).expand(-1, x.shape[1])
    scores = layers.conv("conv", _delay_layer(layers, "tdnn", torch.cat([x, overall])).tanh())
    return _statistics(x, scores.softmax(dim=1))


def _statistics(x: Tensor, shares: Tensor | float) -> Tensor:
    mean = (shares * x).sum(dim=1, keepdim=True)
    variance = (shares * (x - mean).square()).sum(dim=1, keepdim=True)
    return torch.cat([mean, variance.clamp(min=1e-12).sqrt()])
