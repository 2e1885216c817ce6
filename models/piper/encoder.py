"""The text encoder: phoneme ids to hidden states and each phoneme's latent distribution."""

from collections.abc import Generator, Sequence

import numpy as np

from ...runtime.networks.layers import Conv
from ...runtime.networks.sentence import Floats, SentenceLayers
from .vits import EncoderLayer, Vits


class TextEncoder:
    def __init__(self, vits: Vits, layers: SentenceLayers) -> None:
        self._embedding: Floats = vits.embedding * vits.embedding.shape[1] ** 0.5
        self._layers = [_Layer(layer, layers) for layer in vits.encoder]
        self._prior = layers.conv(vits.prior)

    def __call__(self, ids: Sequence[int]) -> Generator[int, None, tuple[Floats, Floats, Floats]]:
        """Return hidden states, means and log standard deviations, each [phonemes, channels].

        It pauses after each layer, and yields how many ids went through.
        """
        x = self._embedding[list(ids)]
        for layer in self._layers:
            x = layer(x)
            yield len(x)
        prior = self._prior(x)
        width = prior.shape[1] // 2
        return x, prior[:, :width], prior[:, width:]


class _Layer:
    def __init__(self, weights: EncoderLayer, layers: SentenceLayers) -> None:
        head_width = weights.attention.relative_keys.shape[1]
        parts = [(weights.query, head_width**-0.5), (weights.key, 1.0), (weights.value, 1.0)]
        weight = np.concatenate([conv.weight * scale for conv, scale in parts])
        bias = np.concatenate([conv.bias * scale for conv, scale in parts if conv.bias is not None])
        self._project = layers.conv(Conv(weight, bias))
        self._attend = layers.attention(weights.attention)
        self._merge = layers.conv(weights.merge)
        self._attention_norm = layers.norm(weights.attention_norm)
        self._expand = layers.conv(weights.expand, relu=True)
        self._contract = layers.conv(weights.contract)
        self._final_norm = layers.norm(weights.final_norm)

    def __call__(self, x: Floats) -> Floats:
        x = self._attention_norm(self._merge(self._attend(self._project(x)), x))
        return self._final_norm(self._contract(self._expand(x), x))
