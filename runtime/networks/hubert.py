"""HuBERT-base, which hears what is said in a clip."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ..checkpoints.files import check_assumed
from .named import Layers, layer_shapes

SAMPLE_RATE, HOP = 16_000, 320
# The convolutional front end, as (kernel, stride).
FRONT_END = ((10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2))
# These leave no trace in any tensor's shape.
_ASSUMED = {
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
class HubertConfig:
    """The defaults are HuBERT-base's."""

    front_widths: tuple[int, ...] = (512,) * len(FRONT_END)
    width: int = 768
    mlp_width: int = 3072
    layers: int = 12
    heads: int = 12
    position_kernel: int = 128
    position_groups: int = 16

    @staticmethod
    def read(config: Mapping[str, Any], source: str) -> "HubertConfig":
        """From transformers' config."""
        check_assumed(config, _ASSUMED, source)
        base = HubertConfig()
        return HubertConfig(
            front_widths=tuple(config.get("conv_dim", base.front_widths)),
            width=config.get("hidden_size", base.width),
            mlp_width=config.get("intermediate_size", base.mlp_width),
            layers=config.get("num_hidden_layers", base.layers),
            heads=config.get("num_attention_heads", base.heads),
            position_kernel=config.get("num_conv_pos_embeddings", base.position_kernel),
            position_groups=config.get("num_conv_pos_embedding_groups", base.position_groups),
        )


def hubert_shapes(sizes: HubertConfig) -> dict[str, tuple[int, ...]]:
    """With weight norm folded."""
    width, widths = sizes.width, (1, *sizes.front_widths)
    shapes: dict[str, tuple[int, ...]] = {
        f"feature_extractor.conv_layers.{n}.conv.weight": (widths[n + 1], widths[n], kernel)
        for n, (kernel, _) in enumerate(FRONT_END)
    }
    shapes |= layer_shapes("feature_extractor.conv_layers.0.layer_norm", widths[1])
    shapes |= layer_shapes("feature_projection.layer_norm", widths[-1])
    shapes |= layer_shapes("feature_projection.projection", width, widths[-1])
    shapes |= layer_shapes("encoder.layer_norm", width)
    for n in range(sizes.layers):
        layer = f"encoder.layers.{n}"
        for projection in ("q", "k", "v", "out"):
            shapes |= layer_shapes(f"{layer}.attention.{projection}_proj", width, width)
        shapes |= layer_shapes(f"{layer}.layer_norm", width)
        shapes |= layer_shapes(f"{layer}.feed_forward.intermediate_dense", sizes.mlp_width, width)
        shapes |= layer_shapes(f"{layer}.feed_forward.output_dense", width, sizes.mlp_width)
        shapes |= layer_shapes(f"{layer}.final_layer_norm", width)
    positions = width, width // sizes.position_groups, sizes.position_kernel
    return shapes | layer_shapes("encoder.pos_conv_embed.conv", *positions)


def hidden_states(layers: Layers, samples: Tensor, sizes: HubertConfig) -> Iterator[Tensor]:
    """The first layer's input, then each layer's output: [samples] to [steps, width]."""
    x = _front_end(layers.under("feature_extractor.conv_layers"), samples)
    projection, encoder = layers.under("feature_projection"), layers.under("encoder")
    x = projection.linear("projection", projection.norm("layer_norm", x))
    positions = F.conv1d(
        x.T,
        *encoder.pair("pos_conv_embed.conv"),
        padding=sizes.position_kernel // 2,
        groups=sizes.position_groups,
    )
    x = encoder.norm("layer_norm", x + F.gelu(positions.T[: len(x)]))
    yield x
    for n in range(sizes.layers):
        x = _transformer_layer(encoder.under(f"layers.{n}"), x, sizes.heads)
        yield x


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
