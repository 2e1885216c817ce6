"""Reads a post-norm stack from a checkpoint, onto the quickest code that the device has."""

from collections.abc import Sequence

import torch

from ..checkpoints.weights import Weights
from ..devices.placement import Placement
from ..kernels.choice import has_cpu_kernel
from .post_norm import Affine, PostNormConfig, PostNormLayer, PostNormStack
from .post_norm_torch import TorchPostNormStack


def load_post_norm(
    weights: Weights, names: Sequence[Sequence[str]], config: PostNormConfig, placement: Placement
) -> PostNormStack:
    """``names`` has, for each field of a layer, the modules that are joined to make it.

    Each is what follows a layer's number, up to ``weight`` or ``bias``.
    """
    width, (up,) = config.width, names[3]
    inner = weights.shape(f"0.{up}weight")[0]
    shapes = (3 * width, width), (width, width), (width,), (inner, width), (width, inner), (width,)

    def read(layer: int, modules: Sequence[str], shape: Sequence[int]) -> Affine:
        rows = shape[0] // len(modules)
        expected = {"weight": (rows, *shape[1:]), "bias": (rows,)}
        parts = [weights.under(f"{layer}.{module}") for module in modules]
        for part in parts:
            part.check(expected)
        return Affine(*(torch.cat([part[name] for part in parts]) for name in expected))

    layers = (
        PostNormLayer(*(read(layer, *field) for field in zip(names, shapes, strict=True)))
        for layer in range(config.layers)
    )
    if placement.device.type == "cpu" and has_cpu_kernel():
        from .post_norm_cpu import CpuPostNormStack

        return CpuPostNormStack(config, layers, placement)
    return TorchPostNormStack(config, layers, placement)
