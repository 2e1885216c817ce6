"""The decoding half of the codec, described as layers."""

import numpy as np

from ...codecs.decoder import Samples
from ...codecs.effects import Effect
from ...runtime.checkpoints.arrays import Arrays
from ...runtime.networks.layers import (
    Conv,
    Elu,
    Layer,
    LayerNorm,
    Residual,
    Scale,
    TanhGelu,
    Upsample,
    WindowedAttention,
)
from .config import Mimi, MimiTransformer, Seanet

_FADES_A_SECOND = 200


def describe_decoder(weights: Arrays, mimi: Mimi) -> list[Layer]:
    codec, latent, width = (
        weights.under("mimi."),
        mimi.quantizer.dimension,
        mimi.quantizer.output_dimension,
    )
    mean, deviation = (weights.floats(f"flow_lm.emb_{name}", latent) for name in ("mean", "std"))
    widen = codec.floats("quantizer.output_proj.weight", width, latent, 1)
    stack: list[Layer] = [Conv(widen * deviation[:, None], (widen[..., 0] * mean).sum(axis=1))]
    if mimi.stride > 1:
        taps = codec.floats("upsample.convtr.convtr.weight", width, 1, 2 * mimi.stride)
        stack.append(Upsample(taps, None, mimi.stride, padding=0, depthwise=True))
    transformer = mimi.decoder_transformer or mimi.transformer
    stack += _transformer(codec.under("decoder_transformer."), transformer)
    return stack + _seanet(codec.under("decoder.model."), mimi.decoder_seanet or mimi.seanet)


def _transformer(weights: Arrays, config: MimiTransformer) -> list[Layer]:
    width, inner, (out,) = config.d_model, config.dim_feedforward, config.output_dimensions
    attention = WindowedAttention(config.num_heads, config.context, config.max_period, True)

    def linear(name: str, columns: int, depth: int) -> Conv:
        return Conv(weights.floats(f"{name}.weight", columns, depth)[..., None])

    def block(layer: str, number: int, *body: Layer) -> Residual:
        norm = (weights.floats(f"{layer}norm{number}.{part}", width) for part in ("weight", "bias"))
        scale = weights.floats(f"{layer}layer_scale_{number}.scale", width)
        return Residual([LayerNorm(next(norm), next(norm), 1e-5), *body, Scale(scale)])

    stack: list[Layer] = []
    if config.input_dimension != width:
        stack.append(linear("input_proj", width, config.input_dimension))
    for layer in (f"transformer.layers.{n}." for n in range(config.num_layers)):
        qkv = linear(f"{layer}self_attn.in_proj", 3 * width, width)
        mix = linear(f"{layer}self_attn.out_proj", width, width)
        up, down = linear(f"{layer}linear1", inner, width), linear(f"{layer}linear2", width, inner)
        stack += block(layer, 1, qkv, attention, mix), block(layer, 2, up, TanhGelu(), down)
    if out != width:
        stack.append(linear("output_projs.0", out, width))
    return stack


def _seanet(weights: Arrays, config: Seanet) -> list[Layer]:
    """A layer's place in the stack is also its name."""

    def conv(name: object, out: int, depth: int, taps: int, dilation: int = 1) -> Conv:
        weight = weights.floats(f"{name}.conv.weight", out, depth, taps)
        return Conv(weight, weights.floats(f"{name}.conv.bias", out), dilation, causal=True)

    width = config.n_filters << len(config.ratios)
    stack: list[Layer] = [conv(0, width, config.dimension, config.kernel_size)]
    for ratio in config.ratios:
        grow, width = weights.under(f"{len(stack) + 1}.convtr."), width // 2
        weight, bias = (
            grow.floats("weight", 2 * width, width, 2 * ratio),
            grow.floats("bias", width),
        )
        stack += Elu(), Upsample(weight, bias, ratio, padding=0)
        for n in range(config.n_residual_layers):
            block, inner = f"{len(stack)}.block", width // config.compress
            taps, dilation = config.residual_kernel_size, config.dilation_base**n
            narrow = conv(f"{block}.1", inner, width, taps, dilation)
            stack.append(Residual([Elu(), narrow, Elu(), conv(f"{block}.3", width, inner, 1)]))
    return [*stack, Elu(), conv(len(stack) + 1, 1, width, config.last_kernel_size)]


class FadeIn(Effect):
    """A fresh decoder begins with a small step, which would be heard as a click."""

    def __init__(self, sample_rate: int) -> None:
        self._ramp = np.linspace(0, 1, sample_rate // _FADES_A_SECOND, dtype=np.float32)

    def push(self, samples: Samples, *, last: bool) -> Samples:
        if not (count := min(len(self._ramp), len(samples))):
            return samples
        ramp, self._ramp = self._ramp[:count], self._ramp[count:]
        return np.concatenate([samples[:count] * ramp, samples[count:]])
