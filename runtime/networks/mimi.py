"""The encoder of Kyutai's Mimi codec, up to its quantiser: samples to one latent a frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .named import Layers, layer_shapes

# Taken at a time, so that a long clip needs little more memory than a short one.
_PIECE_FRAMES, _PIECE_QUERIES = 16, 256


class MimiPort(NamedTuple):
    """How one implementation names the tensors, and where its arithmetic differs."""

    convolutions: str
    downsample: str
    layers: str
    # Within a layer. There is one of each for the attention, and one for the feed-forward.
    norms: tuple[str, str]
    scales: tuple[str, str]
    # Stacked, these make the queries, keys and values.
    inputs: tuple[str, ...]
    output: str
    feed_forward: tuple[str, str]
    # RoPE turns adjacent values together, and not the two halves of a head.
    turns_neighbours: bool
    gelu: str


KYUTAI = MimiPort(
    convolutions="encoder.model",
    downsample="downsample.conv.conv",
    layers="encoder_transformer.transformer.layers",
    norms=("norm1", "norm2"),
    scales=("layer_scale_1", "layer_scale_2"),
    inputs=("self_attn.in_proj",),
    output="self_attn.out_proj",
    feed_forward=("linear1", "linear2"),
    turns_neighbours=True,
    gelu="tanh",
)
TRANSFORMERS = MimiPort(
    convolutions="encoder.layers",
    downsample="downsample.conv",
    layers="encoder_transformer.layers",
    norms=("input_layernorm", "post_attention_layernorm"),
    scales=("self_attn_layer_scale", "mlp_layer_scale"),
    inputs=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    output="self_attn.o_proj",
    feed_forward=("mlp.fc1", "mlp.fc2"),
    turns_neighbours=False,
    gelu="none",
)


@dataclass(frozen=True, kw_only=True)
class MimiConfig:
    port: MimiPort
    # Samples in a frame, and the strides of the stages, first to last.
    hop: int
    strides: tuple[int, ...]
    filters: int
    kernel: int
    residual_kernel: int
    last_kernel: int
    # Those of each stage's residual blocks, and how many times narrower a block is within.
    dilations: tuple[int, ...]
    compress: int
    width: int
    mlp_width: int
    layers: int
    heads: int
    kv_heads: int
    head_width: int
    # The steps that attention sees, its own included. With none, it sees all that came before.
    window: int | None
    rope_base: float
    latent_width: int

    @property
    def steps_a_frame(self) -> int:
        return self.hop // math.prod(self.strides)


def mimi_shapes(sizes: MimiConfig) -> dict[str, tuple[int, ...]]:
    port, width, filters = sizes.port, sizes.width, sizes.filters
    convolutions = {"0": (filters, 1, sizes.kernel)}
    for blocks, reduction, stride in _stages(sizes):
        for block in blocks:
            convolutions[f"{block}.1"] = filters // sizes.compress, filters, sizes.residual_kernel
            convolutions[f"{block}.3"] = filters, filters // sizes.compress, 1
        convolutions[reduction] = 2 * filters, filters, 2 * stride
        filters *= 2
    convolutions[_last(sizes)] = width, filters, sizes.last_kernel
    shapes: dict[str, tuple[int, ...]] = {}
    for name, shape in convolutions.items():
        shapes |= layer_shapes(f"{port.convolutions}.{name}.conv", *shape)
    widen, narrow = port.feed_forward
    parts = [heads * sizes.head_width for heads in (sizes.heads, sizes.kv_heads, sizes.kv_heads)]
    rows = parts if len(port.inputs) > 1 else [sum(parts)]
    products = {name: (each, width) for name, each in zip(port.inputs, rows, strict=True)}
    products |= {port.output: (width, parts[0])}
    products |= {widen: (sizes.mlp_width, width), narrow: (width, sizes.mlp_width)}
    for layer in (f"{port.layers}.{n}" for n in range(sizes.layers)):
        shapes |= {f"{layer}.{name}.weight": shape for name, shape in products.items()}
        for norm, scale in zip(port.norms, port.scales, strict=True):
            shapes |= layer_shapes(f"{layer}.{norm}", width) | {f"{layer}.{scale}.scale": (width,)}
    shapes[f"{port.downsample}.weight"] = sizes.latent_width, width, 2 * sizes.steps_a_frame
    return shapes


def mimi_latents(layers: Layers, samples: Tensor, sizes: MimiConfig) -> Tensor:
    """[samples] to [frames, latent width]. The last frame may be only partly filled."""
    port, stride = sizes.port, sizes.steps_a_frame
    convolutions = _Convolutions(layers.under(port.convolutions), sizes)
    pieces = torch.split(samples.to(layers.device), _PIECE_FRAMES * sizes.hop)
    x = torch.cat([convolutions(piece[None]) for piece in pieces], dim=1).T
    for n in range(sizes.layers):
        x = _transformer_layer(layers.under(f"{port.layers}.{n}"), x, sizes)
    x = F.pad(x.T, (stride, -len(x) % stride), "replicate")
    return F.conv1d(x, layers[f"{port.downsample}.weight"], stride=stride).T


def _stages(sizes: MimiConfig) -> Iterator[tuple[list[str], str, int]]:
    """The names of each one's residual blocks and strided convolution. ELUs are numbered too."""
    blocks = len(sizes.dilations)
    for n, stride in enumerate(sizes.strides):
        first = (blocks + 2) * n + 1
        yield [f"{first + m}.block" for m in range(blocks)], str(first + blocks + 1), stride


def _last(sizes: MimiConfig) -> str:
    return str((len(sizes.dilations) + 2) * len(sizes.strides) + 2)


class _Convolutions:
    """Takes one clip's pieces in order. They are causal, so the cuts leave no trace."""

    def __init__(self, layers: Layers, sizes: MimiConfig) -> None:
        self._layers, self._sizes = layers, sizes
        # For each convolution: its weight, its bias, and the end of its latest input.
        self._held: dict[str, tuple[Tensor, Tensor | None, Tensor]] = {}

    def __call__(self, x: Tensor) -> Tensor:
        x = self._conv("0", x)
        for blocks, reduction, stride in _stages(self._sizes):
            for block, dilation in zip(blocks, self._sizes.dilations, strict=True):
                inner = self._conv(f"{block}.1", F.elu(x), dilation=dilation)
                x = x + self._conv(f"{block}.3", F.elu(inner))
            x = self._conv(reduction, F.elu(x), stride)
        return self._conv(_last(self._sizes), F.elu(x))

    def _conv(self, name: str, x: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
        if name in self._held:
            weight, bias, before = self._held[name]
        else:
            weight, bias = self._layers.pair(f"{name}.conv")
            before = x.new_zeros(len(x), (weight.shape[2] - 1) * dilation + 1 - stride)
        steps = x.shape[1]
        x = torch.cat([before, x, x.new_zeros(len(x), -steps % stride)], dim=1)
        self._held[name] = weight, bias, x[:, steps:].clone()
        return F.conv1d(x, weight, bias, stride, dilation=dilation)


def _transformer_layer(layer: Layers, x: Tensor, sizes: MimiConfig) -> Tensor:
    port = sizes.port
    (first_norm, second_norm), (widen, narrow) = port.norms, port.feed_forward
    first_scale, second_scale = (layer[f"{name}.scale"] for name in port.scales)
    normed = layer.norm(first_norm, x)
    stacked = torch.cat([layer.linear(name, normed) for name in port.inputs], dim=1)
    heads = stacked.view(len(x), -1, sizes.head_width).transpose(0, 1)
    q, *shared = torch.split(heads, [sizes.heads, sizes.kv_heads, sizes.kv_heads])
    k, v = (each.repeat_interleave(sizes.heads // sizes.kv_heads, dim=0) for each in shared)
    mixed = _attend(_turned(q, sizes), _turned(k, sizes), v, sizes.window or len(x))
    x = x + first_scale * layer.linear(port.output, mixed.transpose(0, 1).flatten(1))
    hidden = F.gelu(layer.linear(widen, layer.norm(second_norm, x)), approximate=port.gelu)
    return x + second_scale * layer.linear(narrow, hidden)


def _turned(x: Tensor, sizes: MimiConfig) -> Tensor:
    """RoPE on [heads, steps, size]. Values may change places, since only products are taken."""
    _, steps, size = x.shape
    rates = 1 / sizes.rope_base ** (torch.arange(0, size, 2, device=x.device) / size)
    angles = torch.arange(steps, device=x.device)[:, None] * rates
    a, b = (x[..., ::2], x[..., 1::2]) if sizes.port.turns_neighbours else x.chunk(2, dim=-1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=-1)


def _attend(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    steps, mixed = torch.arange(q.shape[1], device=q.device), []
    for start in range(0, len(steps), _PIECE_QUERIES):
        asking = slice(start, start + _PIECE_QUERIES)
        seen = slice(max(start - window + 1, 0), asking.stop)
        ago = steps[asking, None] - steps[seen]
        mask = (ago >= 0) & (ago < window)
        mixed.append(F.scaled_dot_product_attention(q[:, asking], k[:, seen], v[:, seen], mask))
    return torch.cat(mixed, dim=1)
