"""The encoder's sizes, and the tensors that they call for."""

import itertools
import math
from dataclasses import dataclass
from typing import TypeAlias

from ...errors import ModelError
from ..weights import Weights
from .config import CodecConfig

Shapes: TypeAlias = dict[str, tuple[int, ...]]

# HuBERT-base's convolutional front end, as (kernel, stride).
FRONT_END = ((10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2))
SEMANTIC_UNITS = 2  # residual units in a block of the semantic encoder, and blocks in it
POSITIONS = "semantic_model.encoder.pos_conv_embed.conv."

# What the encoder takes for granted. Most of it leaves no trace in any tensor's shape.
_ASSUMED = {
    "sample_rate": 24_000,
    "semantic_sample_rate": 16_000,
    "downsample_factor": 320,
    "strides": [1] * SEMANTIC_UNITS,
    "block_dilations": [1] * SEMANTIC_UNITS,
}
_ASSUMED_OF_HUBERT = {
    "model_type": "hubert",
    "conv_stride": [stride for _, stride in FRONT_END],
    "conv_bias": False,
    "conv_pos_batch_norm": False,
    "do_stable_layer_norm": False,
    "feat_extract_norm": "group",
    "feat_extract_activation": "gelu",
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-5,
}


@dataclass(frozen=True)
class EncoderConfig:
    """The defaults are the published codec's."""

    acoustic_width: int = 64
    front_widths: tuple[int, ...] = (512,) * len(FRONT_END)
    width: int = 768
    mlp_width: int = 3072
    layers: int = 12
    heads: int = 12
    position_kernel: int = 128
    position_groups: int = 16

    @classmethod
    def of(cls, weights: Weights, codec: CodecConfig) -> "EncoderConfig":
        if codec.published:
            return cls._read(codec, weights.source)
        # Higgs v3 carries no config. At the published width, every other size must be as published.
        width = codec.quantizer_width - codec.latent_width
        return cls() if width == cls.width else cls._infer(weights, width)

    @classmethod
    def _read(cls, codec: CodecConfig, source: str) -> "EncoderConfig":
        hubert = codec.published["semantic_model_config"]
        for given, assumed in ((codec.published, _ASSUMED), (hubert, _ASSUMED_OF_HUBERT)):
            for key, value in assumed.items():
                if given.get(key, value) != value:
                    raise ModelError(
                        f"{source}: the codec's config has {key} = {given[key]!r}, and only "
                        f"{value!r} is supported; use the published audio tokenizer"
                    )
        acoustic = codec.published["acoustic_model_config"]
        return cls(
            acoustic_width=acoustic.get("encoder_hidden_size", cls.acoustic_width),
            front_widths=tuple(hubert.get("conv_dim", cls.front_widths)),
            width=hubert["hidden_size"],
            mlp_width=hubert.get("intermediate_size", cls.mlp_width),
            layers=hubert.get("num_hidden_layers", cls.layers),
            heads=hubert.get("num_attention_heads", cls.heads),
            position_kernel=hubert.get("num_conv_pos_embeddings", cls.position_kernel),
            position_groups=hubert.get("num_conv_pos_embedding_groups", cls.position_groups),
        )

    @classmethod
    def _infer(cls, weights: Weights, width: int) -> "EncoderConfig":
        hubert = weights.under("semantic_model.")
        _, group_width, kernel = weights.shape(position_names(weights)[1])
        mlp = "encoder.layers.{}.feed_forward.intermediate_dense.weight"
        return cls(
            acoustic_width=weights.shape("acoustic_encoder.conv1.weight")[0],
            front_widths=tuple(
                hubert.shape(f"feature_extractor.conv_layers.{n}.conv.weight")[0]
                for n in range(len(FRONT_END))
            ),
            width=width,
            mlp_width=hubert.shape(mlp.format(0))[0],
            layers=next(n for n in itertools.count() if mlp.format(n) not in hubert),
            # No shape tells this: keep the published count, or as much of it as divides the width.
            heads=math.gcd(width, cls.heads),
            position_kernel=kernel,
            position_groups=width // group_width,
        )


def position_names(weights: Weights) -> tuple[str, str]:
    """The positional convolution's norm and direction, under either of torch's namings."""
    if f"{POSITIONS}weight_g" in weights:
        return f"{POSITIONS}weight_g", f"{POSITIONS}weight_v"
    stem = f"{POSITIONS}parametrizations.weight.original"
    return f"{stem}0", f"{stem}1"


def encoder_shapes(weights: Weights, codec: CodecConfig, sizes: EncoderConfig) -> Shapes:
    """Every tensor that encoding uses."""
    norm, direction = position_names(weights)
    width, kernel = sizes.width, sizes.position_kernel
    return {
        **_acoustic(codec, sizes),
        **_hubert(sizes),
        norm: (1, 1, kernel),
        direction: (width, width // sizes.position_groups, kernel),
        f"{POSITIONS}bias": (width,),
        **_semantic(width),
        **_quantizers(codec),
    }


def _layer(name: str, *shape: int) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _acoustic(codec: CodecConfig, sizes: EncoderConfig) -> Shapes:
    width = sizes.acoustic_width
    shapes = _layer("acoustic_encoder.conv1", width, 1, 7)
    for n, stride in enumerate(codec.strides):
        block = f"acoustic_encoder.block.{n}"
        for unit, (half, kernel) in itertools.product((1, 2, 3), ((1, 7), (2, 1))):
            shapes[f"{block}.res_unit{unit}.snake{half}.alpha"] = (1, width, 1)
            shapes |= _layer(f"{block}.res_unit{unit}.conv{half}", width, width, kernel)
        shapes[f"{block}.snake1.alpha"] = (1, width, 1)
        shapes |= _layer(f"{block}.conv1", 2 * width, width, 2 * stride)
        width *= 2
    shapes["acoustic_encoder.snake1.alpha"] = (1, width, 1)
    return shapes | _layer("acoustic_encoder.conv2", codec.latent_width, width, 3)


def _hubert(sizes: EncoderConfig) -> Shapes:
    width, widths = sizes.width, (1, *sizes.front_widths)
    shapes: Shapes = {
        f"feature_extractor.conv_layers.{n}.conv.weight": (widths[n + 1], widths[n], kernel)
        for n, (kernel, _) in enumerate(FRONT_END)
    }
    shapes |= _layer("feature_extractor.conv_layers.0.layer_norm", widths[1])
    shapes |= _layer("feature_projection.layer_norm", widths[-1])
    shapes |= _layer("feature_projection.projection", width, widths[-1])
    shapes |= _layer("encoder.layer_norm", width)
    for n in range(sizes.layers):
        layer = f"encoder.layers.{n}"
        for projection in ("q", "k", "v", "out"):
            shapes |= _layer(f"{layer}.attention.{projection}_proj", width, width)
        shapes |= _layer(f"{layer}.layer_norm", width)
        shapes |= _layer(f"{layer}.feed_forward.intermediate_dense", sizes.mlp_width, width)
        shapes |= _layer(f"{layer}.feed_forward.output_dense", width, sizes.mlp_width)
        shapes |= _layer(f"{layer}.final_layer_norm", width)
    return {f"semantic_model.{name}": shape for name, shape in shapes.items()}


def _semantic(width: int) -> Shapes:
    shapes: Shapes = {"encoder_semantic.conv.weight": (width, width, 3)}
    for n in range(SEMANTIC_UNITS):
        block = f"encoder_semantic.conv_blocks.{n}"
        for unit in range(SEMANTIC_UNITS):
            shapes[f"{block}.res_units.{unit}.conv1.weight"] = (width, width, 3)
            shapes[f"{block}.res_units.{unit}.conv2.weight"] = (width, width, 1)
        shapes |= _layer(f"{block}.conv", width, width, 3)
    return shapes


def _quantizers(codec: CodecConfig) -> Shapes:
    width = codec.quantizer_width
    shapes = _layer("fc", width, width)
    for n in range(codec.codebooks):
        quantizer = f"quantizer.quantizers.{n}"
        shapes[f"{quantizer}.codebook.embed"] = (codec.codebook_size, codec.codebook_dim)
        shapes |= _layer(f"{quantizer}.project_in", codec.codebook_dim, width)
        shapes |= _layer(f"{quantizer}.project_out", width, codec.codebook_dim)
    return shapes
