"""The encoder's networks, as functions of a checkpoint's tensors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .encoder_config import FRONT_END, SEMANTIC_UNITS, EncoderConfig

_SINC_CROSSINGS, _SINC_ROLLOFF = 6, 0.99


@dataclass(frozen=True, slots=True)
class Layers:
    """The tensors under one prefix, applied by name. A layer has a bias if one was loaded."""

    tensors: Mapping[str, Tensor]
    prefix: str = ""

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def under(self, name: str) -> "Layers":
        return Layers(self.tensors, f"{self.prefix}{name}.")

    def pair(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self[f"{name}.weight"], self.tensors.get(f"{self.prefix}{name}.bias")

    def linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, *self.pair(name))

    def norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self.pair(name))

    def conv(self, name: str, x: Tensor, dilation: int = 1) -> Tensor:
        """A convolution that keeps the length."""
        return F.conv1d(x, *self.pair(name), padding="same", dilation=dilation)

    def snake(self, name: str, x: Tensor) -> Tensor:
        alpha = self[f"{name}.alpha"]
        # In place, since at the full rate a long clip's activation is hundreds of megabytes.
        return (alpha * x).sin_().square_().mul_((alpha + 1e-9).reciprocal()).add_(x)


def sinc_resample(samples: Tensor, source_rate: int, target_rate: int) -> Tensor:
    """torchaudio's default resampler, a Hann-windowed sinc. The codec was trained on its output.

    It lets through aliases that a better filter would remove, so no other gives the same codes.
    """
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


def acoustic_frames(samples: int, strides: Sequence[int]) -> int:
    """The length of what ``acoustic`` gives."""
    for stride in strides:
        samples = (samples + stride % 2) // stride
    return samples


def acoustic(layers: Layers, samples: Tensor, strides: Sequence[int]) -> Tensor:
    """DAC's encoder: [samples] to [frames, channels]."""
    x = layers.conv("conv1", samples[None, None])
    for n, stride in enumerate(strides):
        block = layers.under(f"block.{n}")
        for number, dilation in enumerate((1, 3, 9), start=1):
            unit = block.under(f"res_unit{number}")
            branch = unit.conv("conv1", unit.snake("snake1", x), dilation)
            x += unit.conv("conv2", unit.snake("snake2", branch))
        x = F.conv1d(block.snake("snake1", x), *block.pair("conv1"), stride, math.ceil(stride / 2))
    return layers.conv("conv2", layers.snake("snake1", x))[0].T


def hubert(layers: Layers, samples: Tensor, sizes: EncoderConfig) -> Tensor:
    """The mean of all HuBERT's hidden states: [samples at 16 kHz] to [steps, width]."""
    x = _front_end(layers.under("feature_extractor.conv_layers"), samples)
    projection, encoder = layers.under("feature_projection"), layers.under("encoder")
    x = projection.linear("projection", projection.norm("layer_norm", x))
    positions = F.conv1d(
        x.T,
        *encoder.pair("pos_conv_embed.conv"),
        padding=sizes.position_kernel // 2,
        groups=sizes.position_groups,
    )
    x = total = encoder.norm("layer_norm", x + F.gelu(positions.T[: len(x)]))
    for n in range(sizes.layers):
        x = _transformer_layer(encoder.under(f"layers.{n}"), x, sizes.heads)
        total = total + x
    return total / (sizes.layers + 1)


def semantic(layers: Layers, features: Tensor) -> Tensor:
    """The convolutions that follow HuBERT: [frames, width] to the same."""
    x = layers.conv("conv", features.T)
    for n in range(SEMANTIC_UNITS):
        block = layers.under(f"conv_blocks.{n}")
        for number in range(SEMANTIC_UNITS):
            unit = block.under(f"res_units.{number}")
            x = x + unit.conv("conv2", F.elu(unit.conv("conv1", F.elu(x))))
        x = block.conv("conv", x)
    return x.T


def quantize(layers: Layers, residual: Tensor, codebooks: int) -> Tensor:
    """Each codebook encodes what those before it left: [frames, width] to [frames, codebooks]."""
    codes = []
    for n in range(codebooks):
        quantizer = layers.under(str(n))
        entries, x = quantizer["codebook.embed"], quantizer.linear("project_in", residual)
        distances = x.square().sum(1, keepdim=True) - 2 * x @ entries.T + entries.square().sum(1)
        codes.append(distances.argmin(dim=1))
        residual = residual - quantizer.linear("project_out", entries[codes[-1]])
    return torch.stack(codes, dim=1)


def _front_end(layers: Layers, samples: Tensor) -> Tensor:
    x = samples[None, None]
    for n, (_, stride) in enumerate(FRONT_END):
        x = F.conv1d(x, layers[f"{n}.conv.weight"], stride=stride)
        if n == 0:
            x = F.group_norm(x, x.shape[1], *layers.pair("0.layer_norm"))
        x = F.gelu(x)
    return x[0].T


def _transformer_layer(layer: Layers, x: Tensor, heads: int) -> Tensor:
    attention, mlp = layer.under("attention"), layer.under("feed_forward")
    q, k, v = (
        attention.linear(f"{name}_proj", x).view(1, len(x), heads, -1).transpose(1, 2)
        for name in "qkv"
    )
    mixed = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape)
    x = layer.norm("layer_norm", x + attention.linear("out_proj", mixed))
    hidden = F.gelu(mlp.linear("intermediate_dense", x))
    return layer.norm("final_layer_norm", x + mlp.linear("output_dense", hidden))
