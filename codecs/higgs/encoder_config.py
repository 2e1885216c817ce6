"""The encoder's sizes, and the tensors that they call for."""

import itertools
import math
from dataclasses import asdict, dataclass
from typing import TypeAlias

from ...runtime.checkpoints.files import check_assumed
from ...runtime.checkpoints.weights import Weights
from ...runtime.networks.hubert import FRONT_END, HubertConfig, hubert_shapes
from ...runtime.networks.named import layer_shapes
from .config import CodecConfig

Shapes: TypeAlias = dict[str, tuple[int, ...]]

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


@dataclass(frozen=True)
class EncoderConfig(HubertConfig):
    """The defaults are the published codec's."""

    acoustic_width: int = 64

    @classmethod
    def of(cls, weights: Weights, codec: CodecConfig) -> "EncoderConfig":
        if codec.published:
            return cls._read(codec, weights.source)
        # Higgs v3 carries no config. At the published width, every other size must be as published.
        width = codec.quantizer_width - codec.latent_width
        return cls() if width == cls.width else cls._infer(weights, width)

    @classmethod
    def _read(cls, codec: CodecConfig, source: str) -> "EncoderConfig":
        check_assumed(codec.published, _ASSUMED, source)
        hubert = HubertConfig.read(codec.published["semantic_model_config"], source)
        acoustic = codec.published["acoustic_model_config"]
        width = acoustic.get("encoder_hidden_size", cls.acoustic_width)
        return cls(acoustic_width=width, **asdict(hubert))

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
            layers=hubert.depth(mlp),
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
    hubert = {f"semantic_model.{name}": shape for name, shape in hubert_shapes(sizes).items()}
    # Stored voices' recipes hash these three unfolded, and in this order.
    norm, direction = position_names(weights)
    hubert[norm] = (1, 1, sizes.position_kernel)
    hubert[direction] = hubert.pop(f"{POSITIONS}weight")
    hubert[f"{POSITIONS}bias"] = hubert.pop(f"{POSITIONS}bias")
    return {
        **_acoustic(codec, sizes),
        **hubert,
        **_semantic(sizes.width),
        **_quantizers(codec),
    }


def _acoustic(codec: CodecConfig, sizes: EncoderConfig) -> Shapes:
    width = sizes.acoustic_width
    shapes = layer_shapes("acoustic_encoder.conv1", width, 1, 7)
    for n, stride in enumerate(codec.strides):
        block = f"acoustic_encoder.block.{n}"
        for unit, (half, kernel) in itertools.product((1, 2, 3), ((1, 7), (2, 1))):
            shapes[f"{block}.res_unit{unit}.snake{half}.alpha"] = (1, width, 1)
            shapes |= layer_shapes(f"{block}.res_unit{unit}.conv{half}", width, width, kernel)
        shapes[f"{block}.snake1.alpha"] = (1, width, 1)
        shapes |= layer_shapes(f"{block}.conv1", 2 * width, width, 2 * stride)
        width *= 2
    shapes["acoustic_encoder.snake1.alpha"] = (1, width, 1)
    return shapes | layer_shapes("acoustic_encoder.conv2", codec.latent_width, width, 3)


def _semantic(width: int) -> Shapes:
    shapes: Shapes = {"encoder_semantic.conv.weight": (width, width, 3)}
    for n in range(SEMANTIC_UNITS):
        block = f"encoder_semantic.conv_blocks.{n}"
        for unit in range(SEMANTIC_UNITS):
            shapes[f"{block}.res_units.{unit}.conv1.weight"] = (width, width, 3)
            shapes[f"{block}.res_units.{unit}.conv2.weight"] = (width, width, 1)
        shapes |= layer_shapes(f"{block}.conv", width, width, 3)
    return shapes


def _quantizers(codec: CodecConfig) -> Shapes:
    width = codec.quantizer_width
    shapes = layer_shapes("fc", width, width)
    for n in range(codec.codebooks):
        quantizer = f"quantizer.quantizers.{n}"
        shapes[f"{quantizer}.codebook.embed"] = (codec.codebook_size, codec.codebook_dim)
        shapes |= layer_shapes(f"{quantizer}.project_in", codec.codebook_dim, width)
        shapes |= layer_shapes(f"{quantizer}.project_out", width, codec.codebook_dim)
    return shapes
