"""Small seeded stacks, and their one-shot decode by torch's own functions in float64."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F

from legato.runtime.devices import cores
from legato.runtime.networks import layers


class Seeded:
    def __init__(self, seed):
        self.generator = torch.Generator().manual_seed(seed)

    def normal(self, *shape, scale=1.0):
        return torch.randn(*shape, generator=self.generator) * scale

    def conv(self, width, out, kernel, dilation=1, speakers=1, gain=1.0, **form):
        weight = self.normal(out, width, kernel, scale=gain * (width * kernel) ** -0.5)
        return layers.Conv(weight, self.normal(speakers, out, scale=0.1), dilation, **form)

    def causal(self, width, out, kernel, dilation=1, **form):
        return self.conv(width, out, kernel, dilation, causal=True, **form)

    def upsample(self, width, out, kernel, stride, padding):
        weight = self.normal(width, out, kernel, scale=(width * kernel / stride) ** -0.5)
        return layers.Upsample(weight, self.normal(out, scale=0.1), stride, padding)

    def snake(self, width):
        return layers.Snake(self.normal(width).abs() + 0.5)

    def snake_beta(self, width):
        return layers.Snake(*self.normal(2, width, scale=0.3).exp())

    def layer_norm(self, width):
        return layers.LayerNorm(
            1 + self.normal(width, scale=0.2), self.normal(width, scale=0.1), 1e-5
        )

    def rms_norm(self, width):
        return layers.RmsNorm(1 + self.normal(width, scale=0.2), 1e-5)

    def block(self, norm, width, wide, middle, narrow):
        """Half of a transformer's layer. ``middle`` takes ``wide`` channels to ``narrow``."""
        scale = layers.Scale(self.normal(width, scale=0.4))
        grow, shrink = self.conv(width, wide, 1), self.conv(narrow, width, 1)
        return layers.Residual([norm(width), grow, middle, shrink, scale])


def higgs_like(width=96):
    make = Seeded(1)
    stack = [layers.Lookup(make.normal(8, 1024, 12, scale=0.3)), make.conv(12, width, 7)]
    for stride in (8, 5, 4, 2, 3):
        stack += [
            make.snake(width),
            make.upsample(width, width // 2, 2 * stride, stride, -(-stride // 2)),
        ]
        width //= 2
        for dilation in (1, 3, 9):
            wide, mix = make.conv(width, width, 7, dilation), make.conv(width, width, 1)
            mix.weight.mul_(0.3)
            stack.append(layers.Residual([make.snake(width), wide, make.snake(width), mix]))
    return [*stack, make.snake(width), make.conv(width, 1, 7)]


def hifigan(width=64):
    """Strides 10, 6, 2, 2, 2, with three parallel residual blocks at each."""
    make, relu = Seeded(2), layers.LeakyRelu(0.1)
    stack = [make.conv(10, width, 7)]
    for stride in (10, 6, 2, 2, 2):
        stack += [relu, make.upsample(width, width // 2, 2 * stride, stride, stride // 2)]
        width //= 2
        blocks = [
            [
                layers.Residual(
                    [relu, make.conv(width, width, k, d), relu, make.conv(width, width, k)]
                )
                for d in (1, 3, 5)
            ]
            for k in (3, 7, 11)
        ]
        stack.append(layers.Sum(blocks, 1 / 3))
    last = make.conv(width, 1, 7)
    last.weight.mul_(0.05)
    return [*stack, layers.LeakyRelu(0.01), last, layers.Tanh()]


def wavenet():
    """Gates, channel slices, three speakers, and an upsampling layer that comes last."""
    make = Seeded(3)
    gated = [layers.Channels(0, 20), make.conv(20, 38, 5, 2, speakers=3), layers.Gate()]
    narrowing = layers.Sum([[layers.Channels(4, 37)], [make.conv(37, 33, 3)]])
    residual = layers.Residual([*gated, make.conv(19, 37, 1)])
    return [make.conv(6, 37, 1), residual, narrowing, layers.Tanh(), make.upsample(33, 1, 12, 4, 4)]


def qwen_like(width=20, heads=3, head_width=12, depth=2, window=9, top=48, entries=64):
    """Qwen3-TTS's decoder, which at full size is ``qwen_like(*FULL_QWEN)``."""
    make, latent, inner = Seeded(4), 2 * width, heads * head_width
    attention = layers.WindowedAttention(heads, window, 10_000, interleaved=False)
    stack = [layers.Lookup(make.normal(16, entries, width, scale=0.25))]
    stack += [make.causal(width, latent, 3), make.conv(latent, width, 1)]
    for _ in range(depth):
        stack.append(make.block(make.rms_norm, width, 3 * inner, attention, inner))
        stack.append(make.block(make.rms_norm, width, 2 * latent, layers.SwiGlu(), latent))
    stack += [make.rms_norm(width), make.conv(width, latent, 1)]
    for _ in range(2):
        mixer = make.block(make.layer_norm, latent, 4 * latent, layers.Gelu(), 4 * latent).body
        convnext = layers.Residual([make.causal(1, latent, 7, depthwise=True), *mixer])
        stack += [make.upsample(latent, latent, 2, 2, 0), convnext]
    stack.append(make.causal(latent, top, 7, gain=0.5))
    for stride in (8, 5, 4, 3):
        stack += [make.snake_beta(top), make.upsample(top, top // 2, 2 * stride, stride, 0)]
        stack[-1].weight.mul_(0.6)
        top //= 2
        for dilation in (1, 3, 9):
            wide, mix = make.causal(top, top, 7, dilation), make.conv(top, top, 1, gain=0.2)
            stack.append(layers.Residual([make.snake_beta(top), wide, make.snake_beta(top), mix]))
    return [*stack, make.snake_beta(top), make.causal(top, 1, 7, gain=0.5), layers.Clamp()]


def pocket_like(width=32, heads=2, depth=2, inner=40, window=37, top=40, kernel=7):
    """Pocket TTS's decoders, whose published sizes are in ``FULL_POCKETS``."""
    make, elu = Seeded(5), layers.Elu()
    attention = layers.WindowedAttention(heads, window, 10_000, interleaved=True)
    grow = layers.Upsample(make.normal(width, 1, 32, scale=0.7), None, 16, 0, depthwise=True)
    stack = [make.conv(32, width, 1), grow]
    for _ in range(depth):
        stack.append(make.block(make.layer_norm, width, 3 * width, attention, width))
        stack.append(make.block(make.layer_norm, width, inner, layers.TanhGelu(), inner))
    stack.append(make.causal(width, top, kernel))
    for stride in (6, 5, 4):
        stack += [elu, make.upsample(top, top // 2, 2 * stride, stride, 0)]
        top //= 2
        wide, mix = make.causal(top, top // 2, 3), make.conv(top // 2, top, 1)
        stack.append(layers.Residual([elu, wide, elu, mix]))
    return [*stack, elu, make.causal(top, 1, 3)]


STACKS = {"higgs": higgs_like, "hifigan": hifigan, "wavenet": wavenet}
ATTENDING_STACKS = {"qwen": qwen_like, "pocket": pocket_like}
FULL_QWEN = 512, 16, 64, 8, 72, 1536, 2048
FULL_POCKETS = {
    "100m": (512, 8, 2, 2048, 250, 512, 7),
    "18m": (128, 4, 12, 384, 50, 256, 3),
    "2m": (128, 4, 4, 384, 50, 192, 3),
}


def random_frames(stack, count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    if isinstance(stack[0], layers.Lookup):
        codebooks, entries, _ = stack[0].tables.shape
        return torch.randint(entries, (count, codebooks), generator=generator).numpy()
    return torch.randn(count, stack[0].weight.shape[1], generator=generator).numpy()


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with mock.patch.object(cores, "_kernel_threads", count):
            yield
    finally:
        torch.set_num_threads(before)


def reference(stack, frames, speaker=0):
    x = torch.from_numpy(frames).T
    return _apply(stack, x.double() if x.is_floating_point() else x, speaker)[0].numpy()


def split(frames, sizes):
    """Into pieces of these sizes, or all of one size."""
    cuts = range(sizes, len(frames), sizes) if isinstance(sizes, int) else np.cumsum(sizes)[:-1]
    return np.split(frames, cuts)


def streamed(stream, frames, sizes):
    return np.concatenate(
        [*(stream.push(piece) for piece in split(frames, sizes)), stream.finish()]
    )


def error(samples, expected):
    assert samples.shape == expected.shape
    return abs(samples - expected).max() / abs(expected).max()


def _apply(stack, x, speaker):
    for layer in stack:
        match layer:
            case layers.Lookup(tables):
                x = sum(table.double()[codes] for table, codes in zip(tables, x, strict=True)).T
            case layers.Conv(weight, bias, dilation, causal, depthwise):
                bias, span = bias.double()[speaker % len(bias)], dilation * (weight.shape[2] - 1)
                x = F.pad(x, (span, 0) if causal else (span // 2, span // 2))
                x = F.conv1d(x, weight.double(), bias, 1, 0, dilation, len(x) if depthwise else 1)
            case layers.Upsample(weight, bias, stride, padding, depthwise):
                bias, length = None if bias is None else bias.double(), x.shape[1] * stride
                x = F.conv_transpose1d(
                    x, weight.double(), bias, stride, groups=len(x) if depthwise else 1
                )
                x = x[:, padding : padding + length]
            case layers.LayerNorm(gain, bias, epsilon):
                x = F.layer_norm(x.T, gain.shape, gain.double(), bias.double(), epsilon).T
            case layers.RmsNorm(gain, epsilon):
                x = F.rms_norm(x.T, gain.shape, gain.double(), epsilon).T
            case layers.WindowedAttention():
                x = _attend(layer, x)
            case layers.Scale(gain):
                x = x * gain.double()[:, None]
            case layers.Snake(alpha, beta):
                beta = (alpha if beta is None else beta).double()[:, None]
                x = x + (alpha.double()[:, None] * x).sin() ** 2 / (beta + 1e-9)
            case layers.Elu():
                x = F.elu(x)
            case layers.Gelu():
                x = F.gelu(x)
            case layers.TanhGelu():
                x = F.gelu(x, approximate="tanh")
            case layers.Clamp():
                x = x.clamp(-1, 1)
            case layers.SwiGlu():
                x = F.silu(x[: len(x) // 2]) * x[len(x) // 2 :]
            case layers.LeakyRelu(slope):
                x = F.leaky_relu(x, slope)
            case layers.Tanh():
                x = x.tanh()
            case layers.Gate():
                x = x[: len(x) // 2].tanh() * x[len(x) // 2 :].sigmoid()
            case layers.Channels(start, stop):
                x = x[start:stop]
            case layers.Residual(body):
                x = x + _apply(body, x, speaker)
            case layers.Sum(branches, scale):
                x = scale * sum(_apply(branch, x, speaker) for branch in branches)
    return x


def _attend(layer, x):
    """Over the whole clip at once, with each rotating pair as one complex number."""
    steps = torch.arange(x.shape[1])
    queries, keys, values = x.view(3, layer.heads, -1, len(steps))
    width = values.shape[1]
    frequencies = layer.rotary_base ** -(torch.arange(0, width, 2).double() / width)

    def rotated(each):
        pairs = (each[:, ::2], each[:, 1::2]) if layer.interleaved else each.chunk(2, dim=1)
        return torch.complex(*pairs) * torch.exp(1j * frequencies[:, None] * steps)

    scores = (rotated(queries).mT @ rotated(keys).conj()).real / width**0.5
    distance = steps[:, None] - steps
    scores.masked_fill_((distance < 0) | (distance >= layer.window), -torch.inf)
    return (values @ scores.softmax(dim=-1).mT).flatten(0, 1)
