"""The two networks that decide how a segment is said: its durations, then its pitch and energy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.networks.sentence import Floats
from ...runtime.networks.whole.kernels import ActivatedConv, Kernels
from ...runtime.networks.whole.passes import Pass, Signal
from .blocks import LEAKY_SLOPE, Builder, Lstm, ResidualBlock, Styled
from .export import Export

_ALBERT_LAYERS, _HEAD_WIDTH = 12, 64
_ALBERT_EPSILON, _EPSILON = 1e-12, 1e-5
_DEPTH = 3


class _Albert:
    """One transformer layer, run twelve times."""

    def __init__(self, builder: Builder) -> None:
        layer = "bert.encoder.albert_layer_groups.0.albert_layers.0"
        q, k, v = (builder.read(f"{layer}.attention.{name}") for name in ("query", "key", "value"))
        scale = np.float32(_HEAD_WIDTH**-0.5)
        weight = np.concatenate([q.weight * scale, k.weight, v.weight], axis=2)
        self._qkv = builder.pack(
            ActivatedConv(weight, np.concatenate([q.bias * scale, k.bias, v.bias]))
        )
        self._enter = builder.conv("bert.encoder.embedding_hidden_mapping_in")
        self._mix = builder.conv(f"{layer}.attention.dense")
        self._widen = builder.conv(f"{layer}.ffn")
        self._narrow = builder.conv(f"{layer}.ffn_output", activation="gelu")
        self._leave = builder.conv("bert_encoder")
        norms = ["bert.embeddings.LayerNorm"]
        norms += [f"{layer}.attention.LayerNorm", f"{layer}.full_layer_layer_norm"]
        self._norms = [builder.affine(f"{name}.weight", f"{name}.bias") for name in norms]

    def __call__(self, work: Pass, embedded: Signal) -> Signal:
        def normalize(x: Signal, norm: int) -> Signal:
            return work.normalize(x, self._norms[norm], _ALBERT_EPSILON)

        x, heads = (
            work.convolve(self._enter, normalize(embedded, 0)),
            self._mix.depth // _HEAD_WIDTH,
        )
        for _ in range(_ALBERT_LAYERS):
            attended = work.attend(work.convolve(self._qkv, x), heads, _HEAD_WIDTH)
            x = normalize(work.convolve(self._mix, attended, add=[x]), 1)
            x = normalize(work.convolve(self._narrow, work.convolve(self._widen, x), add=[x]), 2)
        return work.convolve(self._leave, x)


class Timing(NamedTuple):
    """For each id: what the vocoder reads, what the contours are made of, and its frames."""

    text: Floats
    manner: Floats
    frames: Floats


class TimingNetwork:
    """Maps ``rows`` to what ``read`` takes."""

    def __init__(self, export: Export, kernels: Kernels) -> None:
        builder = Builder(export, kernels, precise=True)
        self._symbols = export["bert.embeddings.word_embeddings.weight"]
        self._symbols = self._symbols + export["bert.embeddings.token_type_embeddings.weight"][0]
        self._positions = export["bert.embeddings.position_embeddings.weight"]
        self._text_symbols = export["text_encoder.embedding.weight"]
        self._albert = _Albert(builder)
        name = "predictor.text_encoder.lstms"
        self._manner = [
            (Lstm(builder, f"{name}.{2 * n}"), builder.styled(f"{name}.{2 * n + 1}"))
            for n in range(_DEPTH)
        ]
        self._timer = Lstm(builder, "predictor.lstm")
        self._durations = builder.conv("predictor.duration_proj.linear_layer")
        self._styles = builder.style_layer()
        # Each leaky ReLU is done by the layer after it.
        name, leaky = "text_encoder.cnn", {"activation": "leaky_relu", "slope": LEAKY_SLOPE}
        self._text = [
            (
                builder.pack(builder.read(f"{name}.{n}.0"), **(leaky if n else {})),
                builder.affine(f"{name}.{n}.1.gamma", f"{name}.{n}.1.beta"),
            )
            for n in range(_DEPTH)
        ]
        self._text_lstm = Lstm(builder, "text_encoder.lstm", **leaky)
        self.symbols = min(len(self._symbols), len(self._text_symbols))
        self.most_ids = len(self._positions)
        self.style_width = self._styles.depth
        self.width = self._symbols.shape[1] + self._text_symbols.shape[1] + self.style_width

    def rows(self, ids: Sequence[int], style: Floats) -> Floats:
        index, styles = np.array(ids), np.broadcast_to(style, (len(ids), len(style)))
        embedded = self._symbols[index] + self._positions[: len(ids)]
        return np.concatenate([embedded, self._text_symbols[index], styles], axis=1)

    def __call__(self, work: Pass, rows: Signal) -> Signal:
        text_at, style_at = self._symbols.shape[1], self.width - self.style_width
        style = work.columns(rows, slice(style_at, None))
        styled = Styled.of(work, self._styles, style)
        manner = work.join(self._albert(work, work.columns(rows, slice(text_at))), style)
        for lstm, norm in self._manner:
            normal = work.normalize(lstm(work, manner), styled.wanted(norm), _EPSILON)
            manner = work.join(normal, style)
        odds = work.convolve(self._durations, self._timer(work, manner))
        text = work.columns(rows, slice(text_at, style_at))
        for conv, affine in self._text:
            text = work.normalize(work.convolve(conv, text), affine, _EPSILON)
        return work.join(self._text_lstm(work, text), manner, odds)

    def read(self, output: Floats) -> Timing:
        text, manner, odds = np.split(
            output, [self._text_symbols.shape[1], -self._durations.columns], axis=1
        )
        return Timing(text, manner, (0.5 + 0.5 * np.tanh(0.5 * odds)).sum(axis=1))


class ContourNetwork:
    """Maps each frame's ``Timing.manner`` to two values of pitch, in hertz, and two of energy."""

    def __init__(self, export: Export, kernels: Kernels) -> None:
        builder = Builder(export, kernels, precise=True)
        self._shared = Lstm(builder, "predictor.shared")
        self._curves = [
            (
                [ResidualBlock(builder, f"predictor.{curve}.{n}") for n in range(_DEPTH)],
                builder.conv(f"predictor.{curve}_proj"),
            )
            for curve in ("F0", "N")
        ]
        self._styles = builder.style_layer()
        self.width = export["predictor.shared.weight_ih_l0"].shape[1]

    def __call__(self, work: Pass, manner: Signal) -> Signal:
        style = work.columns(manner, slice(-self._styles.depth, None))
        styled, shared = Styled.of(work, self._styles, style), self._shared(work, manner)
        curves = []
        for blocks, projection in self._curves:
            x = shared
            for block in blocks:
                x = block(styled, x)
            x = work.convolve(projection, x)
            curves.append(work.apply(lambda c: c.reshape(len(c), -1, 2), x, shape=(1, 0)))
        return work.join(*curves)
