"""Describes HiFi-GAN as a stack that the streaming decoders can run."""

from collections.abc import Sequence

from ...runtime.checkpoints.weights import Weights
from ...runtime.networks.layers import Conv, Floats, Layer, LeakyRelu, Residual, Sum, Tanh, Upsample

SLOPE = 0.1

_LAST_SLOPE = 0.01
_DILATIONS = (1, 3, 5)


def describe(weights: Weights, strides: Sequence[int], *, whole: bool) -> list[Layer]:
    """Unless it is ``whole``, it begins after the first convolution and its activation."""

    def read(name: str) -> Floats:
        return weights[name].float().numpy(force=True)

    def conv(name: str, dilation: int = 1) -> Conv:
        bias = read(f"{name}.bias") if f"{name}.bias" in weights else None
        return Conv(read(f"{name}.weight"), bias, dilation)

    def residuals(block: int) -> list[Layer]:
        relu, name = LeakyRelu(SLOPE), f"resblocks.{block}.convs"
        return [
            Residual([relu, conv(f"{name}1.{n}", dilation), relu, conv(f"{name}2.{n}")])
            for n, dilation in enumerate(_DILATIONS)
        ]

    branches = weights.depth("resblocks.{}.convs1.0.bias") // len(strides)
    stack: list[Layer] = [conv("conv_pre")]
    for stage, stride in enumerate(strides):
        up = conv(f"ups.{stage}")
        blocks = range(stage * branches, (stage + 1) * branches)
        stack += [
            LeakyRelu(SLOPE),
            Upsample(up.weight, up.bias, stride, padding=(up.weight.shape[2] - stride) // 2),
            Sum([residuals(block) for block in blocks], scale=1 / branches),
        ]
    return [*stack[0 if whole else 2 :], LeakyRelu(_LAST_SLOPE), conv("conv_post"), Tanh()]
