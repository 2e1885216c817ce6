"""The codec's encoder, which is Mimi's with the first half of its codebooks."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt

from ...codecs.audio.pcm import Samples
from ...runtime.checkpoints.weights import Weights, fingerprint
from ...runtime.devices.choice import unrounded_convolutions
from ...runtime.networks.mimi import TRANSFORMERS, MimiConfig, mimi_latents, mimi_shapes
from ...runtime.networks.named import Layers, nearest
from .codec import centroids

# Of its transformer, in one frame.
_STEPS = 2


class EncoderConfig(BaseModel):
    """The defaults are those of transformers' Mimi."""

    upsampling_ratios: tuple[PositiveInt, ...] | None = None
    num_filters: PositiveInt = 64
    kernel_size: PositiveInt = 7
    residual_kernel_size: PositiveInt = 3
    last_kernel_size: PositiveInt = 3
    num_residual_layers: NonNegativeInt = 1
    dilation_growth_rate: PositiveInt = 2
    compress: PositiveInt = 2
    hidden_size: PositiveInt = 512
    intermediate_size: PositiveInt = 2048
    num_hidden_layers: NonNegativeInt = 8
    num_attention_heads: PositiveInt = 8
    num_key_value_heads: PositiveInt = 8
    head_dim: PositiveInt | None = None
    rope_theta: PositiveFloat = 10000
    codebook_size: PositiveInt = 2048
    codebook_dim: PositiveInt | None = 256
    # These leave no trace in any tensor's shape, so no other value may pass.
    use_causal_conv: Literal[True] = True
    pad_mode: Literal["constant"] = "constant"
    use_conv_shortcut: Literal[False] = False
    attention_bias: Literal[False] = False
    hidden_act: Literal["gelu"] = "gelu"
    norm_eps: float = Field(default=1e-5, ge=1e-5, le=1e-5)
    num_semantic_quantizers: Literal[1] = 1

    @property
    def mimi(self) -> MimiConfig:
        strides = (self.upsampling_ratios or (8, 6, 5, 4))[::-1]
        return MimiConfig(
            port=TRANSFORMERS,
            hop=_STEPS * math.prod(strides),
            strides=strides,
            filters=self.num_filters,
            kernel=self.kernel_size,
            residual_kernel=self.residual_kernel_size,
            last_kernel=self.last_kernel_size,
            dilations=tuple(self.dilation_growth_rate**n for n in range(self.num_residual_layers)),
            compress=self.compress,
            width=self.hidden_size,
            mlp_width=self.intermediate_size,
            layers=self.num_hidden_layers,
            heads=self.num_attention_heads,
            kv_heads=self.num_key_value_heads,
            head_width=self.head_dim or self.hidden_size // self.num_attention_heads,
            # The config has one, but the makers' package does not apply it.
            window=None,
            rope_base=self.rope_theta,
            latent_width=self.hidden_size,
        )


class ClipConfig(BaseModel):
    """What the encoder takes from the codec's ``config.json``."""

    encoder_config: EncoderConfig = EncoderConfig()
    encoder_valid_num_quantizers: PositiveInt = 16

    @property
    def quantizers(self) -> Iterator[tuple[str, list[str]]]:
        """The name of each, and those of its codebooks. Both start from the whole latent."""
        for kind, count in ("semantic", 1), ("acoustic", self.encoder_valid_num_quantizers - 1):
            name = f"quantizer.{kind}_residual_vector_quantizer"
            yield name, [f"{name}.layers.{n}.codebook" for n in range(count)]


def encoder_shapes(config: ClipConfig) -> dict[str, tuple[int, ...]]:
    sizes = config.encoder_config
    entries, width = sizes.codebook_size, sizes.codebook_dim or sizes.hidden_size
    shapes = mimi_shapes(sizes.mimi)
    for quantizer, codebooks in config.quantizers:
        if width != sizes.hidden_size:
            shapes[f"{quantizer}.input_proj.weight"] = width, sizes.hidden_size, 1
        for name in codebooks:
            shapes |= {f"{name}.embed_sum": (entries, width), f"{name}.cluster_usage": (entries,)}
    return shapes


class ClipEncoder:
    """Its weights are checked at once, but are on the device only during a call."""

    def __init__(self, weights: Weights, config: ClipConfig, device: torch.device) -> None:
        self._sizes, self._quantizers = config.encoder_config.mimi, list(config.quantizers)
        weights = weights.under("encoder.")
        weights.check(shapes := encoder_shapes(config))
        self._layers = Layers(weights, device)
        self.fingerprint = fingerprint(weights[name] for name in shapes)

    @torch.no_grad()
    @unrounded_convolutions()
    def __call__(self, samples: Samples) -> NDArray[np.int64]:
        """[frames, codebooks]. Any thread may call this."""
        layers, codes = self._layers, []
        latents = mimi_latents(layers, torch.tensor(samples), self._sizes)
        for quantizer, codebooks in self._quantizers:
            left, narrowing = latents, f"{quantizer}.input_proj.weight"
            if narrowing in layers:
                left = latents @ layers[narrowing][..., 0].T
            for name in codebooks:
                entries = centroids(layers[f"{name}.embed_sum"], layers[f"{name}.cluster_usage"])
                codes.append(nearest(entries, left))
                left = left - entries[codes[-1]]
        return torch.stack(codes, dim=1).numpy(force=True)
