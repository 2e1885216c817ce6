"""The codec's decoder as a description, and the tensors that it takes."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ...runtime.networks.layers import Conv, Floats, Layer, Lookup, Residual, Snake, Upsample
from .config import CodecConfig

_DILATIONS = (1, 3, 9)


def decoder_shapes(config: CodecConfig) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}

    def affine(name: str, out: int, *weight: int) -> None:
        shapes[f"{name}.weight"], shapes[f"{name}.bias"] = weight, (out,)

    quantizer, latent, width = config.quantizer_width, config.latent_width, config.decoder_width
    for codebook in range(config.codebooks):
        name = f"quantizer.quantizers.{codebook}"
        shapes[f"{name}.codebook.embed"] = (config.codebook_size, config.codebook_dim)
        affine(f"{name}.project_out", quantizer, quantizer, config.codebook_dim)
    affine("fc2", latent, latent, quantizer)
    affine("acoustic_decoder.conv1", width, width, latent, 7)
    for index, stride in enumerate(config.strides):
        block = f"acoustic_decoder.block.{index}"
        shapes[f"{block}.snake1.alpha"] = (1, width, 1)
        affine(f"{block}.conv_t1", width // 2, width, width // 2, 2 * stride)
        width //= 2
        for unit in range(1, len(_DILATIONS) + 1):
            for half, kernel in ((1, 7), (2, 1)):
                shapes[f"{block}.res_unit{unit}.snake{half}.alpha"] = (1, width, 1)
                affine(f"{block}.res_unit{unit}.conv{half}", width, width, width, kernel)
    shapes["acoustic_decoder.snake1.alpha"] = (1, width, 1)
    affine("acoustic_decoder.conv2", 1, 1, width, 7)
    return shapes


def describe(tensors: Mapping[str, Tensor], config: CodecConfig) -> list[Layer]:
    def read(name: str) -> Floats:
        return tensors[f"acoustic_decoder.{name}"].float().numpy(force=True)

    def affine(name: str) -> tuple[Floats, Floats]:
        return read(f"{name}.weight"), read(f"{name}.bias")

    def snake(name: str) -> Snake:
        return Snake(read(f"{name}.alpha").ravel())

    def unit(name: str, dilation: int) -> Residual:
        wide = Conv(*affine(f"{name}.conv1"), dilation)
        mix = Conv(*affine(f"{name}.conv2"))
        return Residual([snake(f"{name}.snake1"), wide, snake(f"{name}.snake2"), mix])

    stack: list[Layer] = [_lookup(tensors, config), Conv(*affine("conv1"))]
    for index, stride in enumerate(config.strides):
        block = f"block.{index}"
        stack.append(snake(f"{block}.snake1"))
        stack.append(Upsample(*affine(f"{block}.conv_t1"), stride, padding=(stride + 1) // 2))
        stack += [unit(f"{block}.res_unit{n}", d) for n, d in enumerate(_DILATIONS, start=1)]
    return [*stack, snake("snake1"), Conv(*affine("conv2"))]


def _lookup(tensors: Mapping[str, Tensor], config: CodecConfig) -> Lookup:
    """Everything before the first convolution is linear, so it folds into the codebooks."""
    mix = tensors["fc2.weight"].double()
    tables = []
    for codebook in range(config.codebooks):
        embed, weight, bias = (
            tensors[f"quantizer.quantizers.{codebook}.{part}"].double()
            for part in ("codebook.embed", "project_out.weight", "project_out.bias")
        )
        tables.append(embed @ (mix @ weight).T + mix @ bias)
    tables[0] += tensors["fc2.bias"]
    return Lookup(torch.stack(tables).float().numpy(force=True))
