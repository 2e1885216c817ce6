"""Small seeded stacks, and their one-shot decode by torch's own convolutions in float64."""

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

    def conv(self, width, out, kernel, dilation=1, speakers=1):
        weight = self.normal(out, width, kernel, scale=(width * kernel) ** -0.5)
        return layers.Conv(weight, self.normal(speakers, out, scale=0.1), dilation)

    def upsample(self, width, out, kernel, stride, padding):
        weight = self.normal(width, out, kernel, scale=(width * kernel / stride) ** -0.5)
        return layers.Upsample(weight, self.normal(out, scale=0.1), stride, padding)

    def snake(self, width):
        return layers.Snake(self.normal(width).abs() + 0.5)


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


STACKS = {"higgs": higgs_like, "hifigan": hifigan, "wavenet": wavenet}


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


def _apply(stack, x, speaker):
    for layer in stack:
        match layer:
            case layers.Lookup(tables):
                x = sum(table.double()[codes] for table, codes in zip(tables, x, strict=True)).T
            case layers.Conv(weight, bias, dilation):
                bias = bias.double()[speaker % len(bias)]
                x = F.conv1d(x, weight.double(), bias, padding="same", dilation=dilation)
            case layers.Upsample(weight, bias, stride, padding):
                extra = stride + 2 * padding - weight.shape[2]
                x = F.conv_transpose1d(x, weight.double(), bias.double(), stride, padding, extra)
            case layers.Snake(alpha):
                alpha = alpha.double()[:, None]
                x = x + (alpha * x).sin() ** 2 / (alpha + 1e-9)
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
