"""The codec's encoder, which is Mimi's with the first half of its codebooks."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...codecs.audio.pcm import Samples
from ...runtime.checkpoints.files import check_assumed
from ...runtime.checkpoints.weights import Weights, fingerprint
from ...runtime.devices.choice import unrounded_convolutions
from ...runtime.networks.mimi import TRANSFORMERS, MimiConfig, mimi_latents, mimi_shapes
from ...runtime.networks.named import Layers, nearest

# These leave no trace in any tensor's shape.
_ASSUMED = {
    "use_causal_conv": True,
    "pad_mode": "constant",
    "use_conv_shortcut": False,
    "attention_bias": False,
    "hidden_act": "gelu",
    "norm_eps": 1e-5,
    "num_semantic_quantizers": 1,
}
_LEAST_USAGE = 1e-5


def encoder_config(codec: Mapping[str, Any]) -> MimiConfig:
    """From the codec's ``config.json``. The defaults are those of transformers."""
    given = codec.get("encoder_config", {})
    return MimiConfig(
        port=TRANSFORMERS,
        hop=codec.get("encode_downsample_rate", 1920),
        strides=tuple(reversed(given.get("upsampling_ratios") or (8, 6, 5, 4))),
        filters=given.get("num_filters", 64),
        kernel=given.get("kernel_size", 7),
        residual_kernel=given.get("residual_kernel_size", 3),
        last_kernel=given.get("last_kernel_size", 3),
        width=given.get("hidden_size", 512),
        mlp_width=given.get("intermediate_size", 2048),
        layers=given.get("num_hidden_layers", 8),
        heads=given.get("num_attention_heads", 8),
        # The config has one, but the makers' package does not apply it.
        window=None,
        rope_base=given.get("rope_theta", 10_000.0),
        latent_width=given.get("hidden_size", 512),
    )


def encoder_shapes(codec: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    sizes, given = encoder_config(codec), codec.get("encoder_config", {})
    entries, width = given.get("codebook_size", 2048), given.get("codebook_dim", 256)
    shapes = mimi_shapes(sizes)
    for quantizer, codebooks in _quantizers(codec):
        shapes[f"{quantizer}.input_proj.weight"] = width, sizes.latent_width, 1
        for name in codebooks:
            shapes |= {f"{name}.embed_sum": (entries, width), f"{name}.cluster_usage": (entries,)}
    return shapes


class ClipEncoder:
    """Its weights are checked at once, but are on the device only during a call."""

    def __init__(self, weights: Weights, codec: Mapping[str, Any], device: torch.device) -> None:
        check_assumed(codec.get("encoder_config", {}), _ASSUMED, weights.source)
        self._sizes, self._quantizers = encoder_config(codec), list(_quantizers(codec))
        weights = weights.under("encoder.")
        weights.check(shapes := encoder_shapes(codec))
        self._layers = Layers(weights, device)
        self.fingerprint = fingerprint(weights[name] for name in shapes)

    @torch.no_grad()
    @unrounded_convolutions()
    def __call__(self, samples: Samples) -> NDArray[np.int64]:
        """[frames, codebooks]. Any thread may call this."""
        layers, codes = self._layers, []
        latents = mimi_latents(layers, torch.tensor(samples), self._sizes)
        for quantizer, codebooks in self._quantizers:
            left = latents @ layers[f"{quantizer}.input_proj.weight"][..., 0].T
            for name in codebooks:
                usage = layers[f"{name}.cluster_usage"].clamp(min=_LEAST_USAGE)
                entries = layers[f"{name}.embed_sum"] / usage[:, None]
                codes.append(nearest(entries, left))
                left = left - entries[codes[-1]]
        return torch.stack(codes, dim=1).numpy(force=True)


def _quantizers(codec: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """The name of each, and those of its codebooks. Both start from the whole latent."""
    acoustic = codec.get("encoder_valid_num_quantizers", 16) - 1
    for kind, count in ("semantic", 1), ("acoustic", acoustic):
        name = f"quantizer.{kind}_residual_vector_quantizer"
        yield name, [f"{name}.layers.{n}.codebook" for n in range(count)]
