"""SoVITS's ``enc_p``: a segment's tokens and phones to hidden states, two for each token."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.devices.graphed import Graphed
from ...runtime.devices.graphs import ladder
from ...runtime.devices.work import Work
from ...runtime.networks.named import Layers
from ...runtime.networks.sentence_plain import attend_nearby
from .layers import Conv
from .options import MOST_TOKENS
from .prompt import MOST_PHONES

FRAMES_A_TOKEN = 2

_CROSS_HEADS = 4
# Scores are made for so many queries at a time, which bounds their memory and a step's time.
_QUERIES = 512
# Added to the score of padding. Minus infinity would make a row of padding alone not a number.
_UNSEEN = -1e4


class _EncoderLayer:
    def __init__(self, layers: Layers, n: int) -> None:
        attention = layers.under(f"attn_layers.{n}")
        self._qkv = Conv(attention, "conv_q", "conv_k", "conv_v")
        self._offsets = attention["emb_rel_k"][0], attention["emb_rel_v"][0]
        self._merge = Conv(attention, "conv_o")
        self._expand, self._contract = (Conv(layers, f"ffn_layers.{n}.conv_{k}") for k in (1, 2))
        self._norms = [
            (layers[f"norm_layers_{k}.{n}.gamma"], layers[f"norm_layers_{k}.{n}.beta"])
            for k in (1, 2)
        ]

    def __call__(self, x: Tensor, real: Tensor) -> Work[Tensor]:
        width, unseen = self._offsets[0].shape[1], (1 - real.T) * _UNSEEN
        q, k, v = self._qkv(x).view(len(x), 3, -1, width).permute(1, 2, 0, 3)
        mixed = []
        for first in range(0, len(x), _QUERIES):
            queries = q[:, first : first + _QUERIES] * width**-0.5
            mixed.append(attend_nearby(self._offsets, queries, k, v, first, unseen))
            yield
        x = F.layer_norm(x + self._merge(torch.cat(mixed)), x.shape[1:], *self._norms[0])
        inner = self._expand(x * real).relu() * real
        return F.layer_norm(x + self._contract(inner), x.shape[1:], *self._norms[1])


class _EncoderLayers:
    def __init__(self, layers: Layers) -> None:
        count = layers.weights.depth("norm_layers_1.{}.gamma")
        self._layers = [_EncoderLayer(layers, n) for n in range(count)]

    def __call__(self, x: Tensor, real: Tensor) -> Work[Tensor]:
        for layer in self._layers:
            x = yield from layer(x, real)
        return x


class Encoder:
    """It attends both ways, so it must wait for a segment's last token."""

    def __init__(self, sovits: Layers, *, captured: bool) -> None:
        layers, exact = sovits.under("enc_p"), Layers(sovits.weights, sovits.device)
        codebook = exact["quantizer.vq.layers.0._codebook.embed"]
        self._tokens = Conv(exact, "enc_p.ssl_proj")(codebook).to(sovits.dtype)
        self._phones = layers["text_embedding.weight"]
        self._before, self._text, self._after = (
            _EncoderLayers(layers.under(name))
            for name in ("encoder_ssl", "encoder_text", "encoder2")
        )
        mrte = layers.under("mrte")
        self._widen, self._widen_text = Conv(mrte, "c_pre"), Conv(mrte, "text_pre")
        self._query, self._merge = (Conv(mrte, f"cross_attention.conv_{part}") for part in "qo")
        self._memory = Conv(mrte, "cross_attention.conv_k", "cross_attention.conv_v")
        self._narrow = Conv(mrte, "c_post")
        self._restyle = Conv(sovits, "ge_to512") if "ge_to512.weight" in sovits.weights else None
        self.width = self._narrow.outputs

        zeros = sovits.zeros
        by_token = [zeros(dtype=torch.int64), zeros(1)]
        style = zeros(self._restyle.inputs if self._restyle else self._widen.outputs)
        others = [zeros(MOST_PHONES, self._memory.outputs), zeros(MOST_PHONES), style]
        text_sizes, sizes = ladder(MOST_PHONES, 64), ladder(FRAMES_A_TOKEN * MOST_TOKENS, 64)
        self._encode_text = Graphed(self._text_pass, by_token, [], text_sizes, captured=captured)
        self._encode_tokens = Graphed(self._token_pass, by_token, others, sizes, captured=captured)

    def __call__(
        self, tokens: Sequence[int], phones: NDArray[np.int64], style: Tensor, speed: float = 1.0
    ) -> Work[Tensor]:
        memory = yield from self._encode_text(torch.tensor(phones), torch.ones(len(phones), 1))
        frames = torch.tensor(tokens).repeat_interleave(FRAMES_A_TOKEN)
        real = torch.ones(len(frames), 1)
        hidden = yield from self._encode_tokens(
            frames, real, memory, torch.ones(len(phones)), style
        )
        if speed == 1:
            return hidden
        stretched: Tensor = F.interpolate(
            hidden.T[None], int(len(hidden) / speed) + 1, mode="linear"
        )
        return stretched[0].T.contiguous()

    def warm_up(self) -> None:
        self._encode_text.warm_up()
        self._encode_tokens.warm_up()

    def _text_pass(self, phones: Tensor, real: Tensor) -> Work[Tensor]:
        """The keys and values that the tokens attend to."""
        return self._memory(self._widen_text((yield from self._text(self._phones[phones], real))))

    def _token_pass(
        self, tokens: Tensor, real: Tensor, memory: Tensor, real_text: Tensor, style: Tensor
    ) -> Work[Tensor]:
        x = self._widen((yield from self._before(self._tokens[tokens], real)))
        q = self._query(x).view(len(x), _CROSS_HEADS, -1).transpose(0, 1)
        k, v = memory.view(len(memory), 2, _CROSS_HEADS, -1).permute(1, 2, 0, 3)
        scores = torch.baddbmm((1 - real_text) * _UNSEEN, q, k.mT, alpha=q.shape[2] ** -0.5)
        x = x + self._merge((scores.softmax(2) @ v).transpose(0, 1).flatten(1))
        x += self._restyle(style) if self._restyle else style
        return (yield from self._after(self._narrow(x), real))
