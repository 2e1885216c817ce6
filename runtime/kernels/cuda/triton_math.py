"""The functions that the decoders' kernels build their activations from."""

import triton
import triton.language as tl

FLOAT16_MAX = tl.constexpr(65504.0)
# Triton's interpreter runs no assembly.
_HAS_ASSEMBLY = tl.constexpr(not triton.knobs.runtime.interpret)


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


@triton.jit
def quick_sine(x: tl.tensor) -> tl.tensor:
    """One instruction. It is within 1e-6 between -π and π, and beyond that as exact as ``x`` is."""
    if _HAS_ASSEMBLY:
        x = tl.inline_asm_elementwise("sin.approx.ftz.f32 $0, $1;", "=r,r", [x], x.dtype, True, 1)
    else:
        x = tl.sin(x)
    return x


@triton.jit
def to_float16(x: tl.tensor) -> tl.tensor:
    """A number that is too large becomes the largest, and no infinity."""
    if _HAS_ASSEMBLY:
        instruction: tl.constexpr = "cvt.rn.satfinite.f16x2.f32 $0, $2, $1;"
        y = tl.inline_asm_elementwise(instruction, "=r,r,r", [x], tl.float16, True, 2)
    else:
        y = tl.clamp(x, -FLOAT16_MAX, FLOAT16_MAX).to(tl.float16)
    return y
