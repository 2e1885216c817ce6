"""The functions that the decoders' kernels build their activations from."""

import triton
import triton.language as tl


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def sine_squared(x: tl.tensor) -> tl.tensor:
    """As in cpu/vector.h. The library's sine carries a slow path that would fill the registers."""
    turns = tl.floor(x * 0.318309886 + 0.5)
    r = x - turns * 3.140625 - turns * 9.67502594e-4 - turns * 1.50995799e-7
    square = r * r
    series = square * (-1 / 39916800) + 1 / 362880
    series = (square * series - 1 / 5040) * square + 1 / 120
    sine = r + r * square * (square * series - 1 / 6)
    return tl.minimum(sine * sine, 1.0)
