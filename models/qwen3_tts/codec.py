"""The codec's decoder as a description, and the tensors that it takes."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import torch
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from ...runtime.networks import layers
from ...runtime.networks.layers import Conv, Floats, Layer, Residual, Scale, Snake, Upsample
from ...runtime.networks.named import layer_shapes

_DILATIONS = (1, 3, 9)
_LEAST_USAGE, _CONVNEXT_EPSILON = 1e-5, 1e-6


class DecoderConfig(BaseModel):
    """The defaults are those of the makers' package."""

    codebook_dim: PositiveInt
    codebook_size: PositiveInt = 2048
    num_quantizers: int = Field(16, ge=2)
    latent_dim: PositiveInt = 1024
    hidden_size: PositiveInt = 1024
    intermediate_size: PositiveInt = 3072
    num_hidden_layers: PositiveInt = 8
    num_attention_heads: PositiveInt = 16
    num_key_value_heads: PositiveInt = 16
    head_dim: PositiveInt | None = None
    sliding_window: PositiveInt = 72
    rope_theta: PositiveFloat = 10000
    rms_norm_eps: PositiveFloat = 1e-5
    upsampling_ratios: tuple[PositiveInt, ...] = (2, 2)
    decoder_dim: PositiveInt = 1536
    upsample_rates: tuple[PositiveInt, ...] = (8, 5, 4, 3)
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    rope_scaling: None = None

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.num_attention_heads % self.num_key_value_heads:
            raise ValueError("num_attention_heads must be a multiple of num_key_value_heads")
        return self

    @property
    def head_width(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def codebooks(self) -> list[tuple[str, str]]:
        """For each: where its entries are, and the projection that they go through."""
        places = [("rvq_first", 0), *(("rvq_rest", n) for n in range(self.num_quantizers - 1))]
        return [
            (f"quantizer.{part}.vq.layers.{n}._codebook", f"quantizer.{part}.output_proj.weight")
            for part, n in places
        ]


class CodecConfig(BaseModel):
    output_sample_rate: PositiveInt = 24000
    decoder_config: DecoderConfig


def decoder_shapes(config: DecoderConfig) -> dict[str, tuple[int, ...]]:
    """Under ``decoder.``"""
    codes, latent, hidden = config.codebook_dim, config.latent_dim, config.hidden_size
    shapes = {
        **layer_shapes("pre_conv.conv", latent, codes, 3),
        **layer_shapes("pre_transformer.input_proj", hidden, latent),
        "pre_transformer.norm.weight": (hidden,),
        **layer_shapes("pre_transformer.output_proj", latent, hidden),
        **layer_shapes("decoder.0.conv", width := config.decoder_dim, latent, 7),
    }
    for book, projection in config.codebooks:
        shapes[f"{book}.embedding_sum"] = config.codebook_size, codes // 2
        shapes[f"{book}.cluster_usage"] = (config.codebook_size,)
        shapes[projection] = codes, codes // 2, 1
    inner, heads = config.intermediate_size, config.num_attention_heads * config.head_width
    shared = config.num_key_value_heads * config.head_width
    for layer in (f"pre_transformer.layers.{n}" for n in range(config.num_hidden_layers)):
        shapes |= {f"{layer}.{x}_layernorm.weight": (hidden,) for x in ("input", "post_attention")}
        shapes |= {f"{layer}.{x}_layer_scale.scale": (hidden,) for x in ("self_attn", "mlp")}
        shapes |= {f"{layer}.self_attn.{x}_proj.weight": (shared, hidden) for x in "kv"}
        shapes[f"{layer}.self_attn.q_proj.weight"] = heads, hidden
        shapes |= {f"{layer}.mlp.{x}_proj.weight": (inner, hidden) for x in ("gate", "up")}
        shapes[f"{layer}.self_attn.o_proj.weight"] = hidden, heads
        shapes[f"{layer}.mlp.down_proj.weight"] = hidden, inner
    for n, ratio in enumerate(config.upsampling_ratios):
        shapes |= layer_shapes(f"upsample.{n}.0.conv", latent, latent, ratio)
        shapes |= layer_shapes(f"upsample.{n}.1.dwconv.conv", latent, 1, 7)
        shapes |= layer_shapes(f"upsample.{n}.1.norm", latent)
        shapes |= layer_shapes(f"upsample.{n}.1.pwconv1", 4 * latent, latent)
        shapes |= layer_shapes(f"upsample.{n}.1.pwconv2", latent, 4 * latent)
        shapes[f"upsample.{n}.1.gamma"] = (latent,)

    def snake(name: str) -> dict[str, tuple[int, ...]]:
        return {f"{name}.alpha": (width,), f"{name}.beta": (width,)}

    for n, rate in enumerate(config.upsample_rates, start=1):
        shapes |= snake(f"decoder.{n}.block.0")
        shapes[f"decoder.{n}.block.1.conv.weight"] = width, width // 2, 2 * rate
        shapes[f"decoder.{n}.block.1.conv.bias"] = (width := width // 2,)
        for unit in (f"decoder.{n}.block.{place + 2}" for place in range(len(_DILATIONS))):
            shapes |= snake(f"{unit}.act1") | layer_shapes(f"{unit}.conv1.conv", width, width, 7)
            shapes |= snake(f"{unit}.act2") | layer_shapes(f"{unit}.conv2.conv", width, width, 1)
    last = len(config.upsample_rates) + 1
    return shapes | snake(f"decoder.{last}") | layer_shapes(f"decoder.{last + 1}.conv", 1, width, 7)


def centroids(sums: Tensor, usage: Tensor) -> Tensor:
    """A codebook's entries. Training leaves each as a sum of latents, and their count."""
    return sums / usage.clamp(min=_LEAST_USAGE)[:, None]


def describe(tensors: Mapping[str, Tensor], config: DecoderConfig) -> list[Layer]:
    read = _Reader(tensors, config)
    stack: list[Layer] = [read.lookup(), read.conv("pre_conv.conv")]
    stack.append(read.linear("pre_transformer.input_proj"))
    for n in range(config.num_hidden_layers):
        stack += read.transformer_layer(f"pre_transformer.layers.{n}")
    stack += [read.rms_norm("pre_transformer.norm"), read.linear("pre_transformer.output_proj")]
    for n, ratio in enumerate(config.upsampling_ratios):
        stack += [read.upsample(f"upsample.{n}.0.conv", ratio), read.convnext(f"upsample.{n}.1")]
    stack.append(read.conv("decoder.0.conv"))
    for n, rate in enumerate(config.upsample_rates, start=1):
        block = f"decoder.{n}.block"
        stack += [read.snake(f"{block}.0"), read.upsample(f"{block}.1.conv", rate)]
        stack += [read.unit(f"{block}.{at}", d) for at, d in enumerate(_DILATIONS, start=2)]
    last = len(config.upsample_rates) + 1
    stack += [read.snake(f"decoder.{last}"), read.conv(f"decoder.{last + 1}.conv")]
    return [*stack, layers.Clamp()]


class _Reader:
    """Makes layers from the float32 tensors of the makers' modules."""

    def __init__(self, tensors: Mapping[str, Tensor], config: DecoderConfig) -> None:
        self._tensors, self._config = tensors, config

    def __getitem__(self, name: str) -> Floats:
        return self._tensors[name].numpy()

    def lookup(self) -> layers.Lookup:
        """A projection is linear, so it folds into its codebooks."""
        tensors, tables = self._tensors, []
        for book, projection in self._config.codebooks:
            entries = centroids(tensors[f"{book}.embedding_sum"], tensors[f"{book}.cluster_usage"])
            tables.append((entries.double() @ tensors[projection][..., 0].double().T).float())
        return layers.Lookup(torch.stack(tables).numpy())

    def conv(self, name: str, dilation: int = 1, *, depthwise: bool = False) -> Conv:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        return Conv(weight, bias, dilation, causal=True, depthwise=depthwise)

    def linear(self, name: str) -> Conv:
        return Conv(self[f"{name}.weight"][..., None], self[f"{name}.bias"])

    def projections(self, stem: str, *names: str) -> Conv:
        return Conv(np.concatenate([self[f"{stem}.{x}_proj.weight"] for x in names])[..., None])

    def queries_keys_values(self, stem: str) -> Conv:
        """Heads that share their keys and values each get a copy."""
        config, parts = self._config, []
        for weight in (self[f"{stem}.{x}_proj.weight"] for x in "qkv"):
            heads = weight.reshape(-1, config.head_width, config.hidden_size)
            parts.append(heads.repeat(config.num_attention_heads // len(heads), axis=0))
        return Conv(np.concatenate(parts).reshape(-1, config.hidden_size, 1))

    def upsample(self, name: str, stride: int) -> Upsample:
        return Upsample(self[f"{name}.weight"], self[f"{name}.bias"], stride, padding=0)

    def snake(self, name: str) -> Snake:
        return Snake(*(self._tensors[f"{name}.{x}"].exp().numpy() for x in ("alpha", "beta")))

    def rms_norm(self, name: str) -> layers.RmsNorm:
        return layers.RmsNorm(self[f"{name}.weight"], self._config.rms_norm_eps)

    def transformer_layer(self, name: str) -> list[Layer]:
        config = self._config
        attention: list[Layer] = [
            self.rms_norm(f"{name}.input_layernorm"),
            self.queries_keys_values(f"{name}.self_attn"),
            layers.WindowedAttention(
                config.num_attention_heads,
                config.sliding_window,
                config.rope_theta,
                interleaved=False,
            ),
            self.projections(f"{name}.self_attn", "o"),
            Scale(self[f"{name}.self_attn_layer_scale.scale"]),
        ]
        mlp: list[Layer] = [
            self.rms_norm(f"{name}.post_attention_layernorm"),
            self.projections(f"{name}.mlp", "gate", "up"),
            layers.SwiGlu(),
            self.projections(f"{name}.mlp", "down"),
            Scale(self[f"{name}.mlp_layer_scale.scale"]),
        ]
        return [Residual(attention), Residual(mlp)]

    def convnext(self, name: str) -> Residual:
        norm = self[f"{name}.norm.weight"], self[f"{name}.norm.bias"]
        return Residual(
            [
                self.conv(f"{name}.dwconv.conv", depthwise=True),
                layers.LayerNorm(*norm, _CONVNEXT_EPSILON),
                self.linear(f"{name}.pwconv1"),
                layers.Gelu(),
                self.linear(f"{name}.pwconv2"),
                Scale(self[f"{name}.gamma"]),
            ]
        )

    def unit(self, name: str, dilation: int) -> Residual:
        wide, mix = self.conv(f"{name}.conv1.conv", dilation), self.conv(f"{name}.conv2.conv")
        return Residual([self.snake(f"{name}.act1"), wide, self.snake(f"{name}.act2"), mix])
