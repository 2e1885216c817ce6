"""Each whole-segment layer of each back end, against torch's own in float64."""

import os
from importlib.util import find_spec
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from stacks import threads
from triton_interpreter import DEVICE

from legato.runtime.kernels.cpu import _kernel
from legato.runtime.kernels.cpu.records import choose_isa
from legato.runtime.kernels.cpu.whole import CpuKernels
from legato.runtime.networks.whole.kernels import ActivatedConv
from legato.runtime.networks.whole.passes import Pass, Signal
from legato.runtime.networks.whole.plain import PlainKernels

ISAS = [name for name, _ in _kernel.instruction_sets()]
RANDOM = np.random.default_rng(0)


@pytest.fixture(params=[*ISAS, "plain", "triton"])
def kernels(request, monkeypatch):
    if request.param == "plain":
        return PlainKernels(torch.device("cpu"))
    if request.param == "triton":
        if not find_spec("triton"):
            pytest.skip("needs Triton")
        from legato.runtime.kernels.cuda.whole import CudaKernels

        return CudaKernels(torch.device(DEVICE))
    monkeypatch.setenv("LEGATO_CPU_ISA", request.param)
    return CpuKernels()


def rounds_inputs(kernels):
    """Whether it multiplies in 16 bits, where a layer is not ``precise``."""
    return kernels.batches or (isinstance(kernels, CpuKernels) and choose_isa().has_integers)


def normal(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype(np.float32)


def run(kernels, layer, *segments):
    """``layer(work, x)`` of each segment: in one batch, padded with NaN, where that can be."""
    if len(segments) > 1 and not kernels.batches:
        return [run(kernels, layer, segment)[0] for segment in segments]
    lengths = [len(segment) for segment in segments]
    padded = np.full((len(segments), max(lengths), segments[0].shape[1]), np.nan, np.float32)
    for rows, segment in zip(padded, segments, strict=True):
        rows[: len(segment)] = segment
    work = Pass(kernels, kernels.constant(np.array(lengths, np.int32)), max(lengths))
    y = layer(work, Signal(1, data=kernels.constant(padded)))
    work.advance()
    data = torch.as_tensor(y.data).cpu()
    return [rows[: n * y.rate + y.extra] for rows, n in zip(data, lengths, strict=True)]


def constant(work, row):
    rows = np.tile(row, (len(work.frames), 1, 1))
    return Signal(0, 1, work.kernels.constant(rows))


def error(found, expected):
    assert found.shape == expected.shape
    return float((found - expected).norm() / expected.norm())


def doubles(*arrays):
    return (torch.from_numpy(array).double() for array in arrays)


@pytest.mark.parametrize(
    ("taps", "dilation", "activation", "precise"),
    [
        (1, 1, "gelu", True),
        (3, 5, "snake", False),
        (5, 1, "leaky_relu", True),
        (7, 3, "snake", False),
        (11, 5, "none", False),
    ],
)
def test_a_norm_an_activation_and_a_convolution(kernels, taps, dilation, activation, precise):
    width = 21
    weight, bias = normal(taps, width, width, scale=(taps * width) ** -0.5), normal(width)
    alpha, wanted = 1 + normal(width, scale=0.2), normal(2 * width)
    first_tap = -(taps // 2) * dilation
    packed = kernels.pack(
        ActivatedConv(weight, bias, first_tap, dilation, 0, activation, 0.2, alpha, precise)
    )

    def layer(work, x):
        if kernels.batches and taps > 1:  # Triton's interpreter is slow at norms
            return work.convolve(packed, x, constant(work, wanted), add=[x, x], scale=0.5)
        affine = work.fit(x, constant(work, wanted), width)
        return work.convolve(packed, x, affine, add=[x, x], scale=0.5)

    segments = [normal(rows, width) for rows in (70, 2)]
    for segment, found in zip(segments, run(kernels, layer, *segments), strict=True):
        x, w, b, a, affine = doubles(segment, weight, bias, alpha, wanted)
        y = x if kernels.batches and taps > 1 else F.instance_norm(x.T[None])[0].T
        y = y * affine[:width] + affine[width:]
        y = {
            "none": y,
            "gelu": F.gelu(y, approximate="tanh"),
            "leaky_relu": F.leaky_relu(y, 0.2),
            "snake": y + torch.sin(a * y) ** 2 / a,
        }[activation]
        y = F.conv1d(y.T, w.permute(2, 1, 0), b, padding="same", dilation=dilation).T
        allowed = 1e-3 if rounds_inputs(kernels) and not precise else 1e-5
        assert error(found, (y + 2 * x) / 2) < allowed


@pytest.mark.parametrize(("first_tap", "growth"), [(-1, 1), (0, -1)])
def test_a_convolution_that_changes_the_length(kernels, first_tap, growth):
    weight, bias = normal(2, 150, 37), normal(37)
    packed = kernels.pack(ActivatedConv(weight, bias, first_tap, growth=growth, precise=True))
    segments = [normal(rows, 150) for rows in (3, 17)]
    results = run(kernels, lambda work, x: work.convolve(packed, x), *segments)
    for segment, found in zip(segments, results, strict=True):
        x, w, b = doubles(segment, weight, bias)
        assert error(found, F.conv1d(x.T, w.permute(2, 1, 0), b, padding=-first_tap).T) < 1e-5


def test_deep_weights_lose_no_more_than_sixteen_bits_would(kernels):
    weight, segment = normal(3, 300, 9), normal(60, 300)
    weight[:, :, 0] = 0
    weight[:, :, 1] *= 1e-3
    packed = kernels.pack(ActivatedConv(weight, np.zeros(9, np.float32), -1))
    (found,) = run(kernels, lambda work, x: work.convolve(packed, x), segment)
    x, w = doubles(segment, weight)
    expected = F.conv1d(x.T, w.permute(2, 1, 0), padding=1).T
    assert not found[:, 0].any()
    allowed = 1e-3 if kernels.batches else 3e-4 if rounds_inputs(kernels) else 1e-4
    for column in range(1, 9):
        assert error(found[:, column], expected[:, column]) < allowed


@pytest.mark.parametrize("isa", ISAS)
@settings(max_examples=30)
@given(
    taps=st.integers(1, 14),
    dilation=st.integers(1, 5),
    depth=st.sampled_from([1, 17, 32, 150, 270]),
    columns=st.integers(1, 150),
    rows=st.integers(1, 350),
    addends=st.integers(0, 2),
)
def test_a_convolution_of_any_shape(isa, taps, dilation, depth, columns, rows, addends):
    with mock.patch.dict(os.environ, LEGATO_CPU_ISA=isa):
        kernels = CpuKernels()
    draw = np.random.default_rng(rows).standard_normal
    shapes = (rows, depth), (taps, depth, columns), columns, (rows, columns)
    segment, weight, bias, addend = (draw(shape, np.float32) for shape in shapes)
    packed = kernels.pack(ActivatedConv(weight, bias, -(taps // 2) * dilation, dilation))
    add = [Signal(1, data=addend[None])] * addends
    (found,) = run(kernels, lambda work, x: work.convolve(packed, x, add=add), segment)
    x, w, b, a = doubles(segment, weight, bias, addend)
    padded = F.pad(x.T, (taps // 2 * dilation, (taps - 1) // 2 * dilation))
    expected = F.conv1d(padded, w.permute(2, 1, 0), b, dilation=dilation).T + addends * a
    assert (found - expected).abs().max() < 5e-3 * (taps * depth) ** 0.5


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("taps", [1, 3, 7, 11])
def test_no_input_overflows_a_sum(isa, taps, monkeypatch):
    """A sum is largest where a row is a multiple of a column of weights."""
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    kernels, columns = CpuKernels(), np.sign(normal(200, 6))
    columns[1:, 0], columns[2:, 1], columns[4:, 2], columns[:, 3] = 0, 0, 0, normal(200)
    weight = np.tile(columns, (taps, 1, 1))
    packed = kernels.pack(ActivatedConv(weight, np.zeros(6, np.float32), -(taps // 2)))
    for size in 1e-12, -1.0, 1e15:
        for column in range(6):
            segment = np.tile(size * columns[:, column], (20, 1))
            (found,) = run(kernels, lambda work, x: work.convolve(packed, x), segment)
            x, w = doubles(segment, weight)
            assert error(found, F.conv1d(x.T, w.permute(2, 1, 0), padding="same").T) < 1e-3


@pytest.mark.skipif("avx512vnni" not in ISAS, reason="needs AVX-512 with VNNI")
@pytest.mark.parametrize("taps", [1, 3, 7, 11])
def test_integers_give_avx2_and_avx512_the_same_bits(taps, monkeypatch):
    conv, segment = ActivatedConv(normal(taps, 150, 40), normal(40), dilation=3), normal(77, 150)

    def result(isa):
        monkeypatch.setenv("LEGATO_CPU_ISA", isa)
        kernels = CpuKernels()
        return run(kernels, lambda work, x: work.convolve(kernels.pack(conv), x), segment)[0]

    assert torch.equal(result("avx2"), result("avx512vnni"))


def test_statistics_are_exact_far_from_zero(kernels):
    segment = 100 + normal(4200, 3, scale=0.1)
    wanted = np.array([1, 1, 1, 0, 0, 0], np.float32)
    (found,) = run(kernels, lambda work, x: work.fit(x, constant(work, wanted), 3), segment)
    (x,) = doubles(segment)
    gains = (x.var(0, correction=0) + 1e-5) ** -0.5
    assert error(found[0], torch.cat([gains, -x.mean(0) * gains])) < 1e-5


def test_layer_norm_and_attention(kernels):
    affine, segments = normal(2 * 192, scale=0.5), [normal(rows, 192) for rows in (3, 66)]

    def layer(work, x):
        return work.attend(work.normalize(x, constant(work, affine), 1e-12), 2, 32)

    for segment, found in zip(segments, run(kernels, layer, *segments), strict=True):
        x, both = doubles(segment, affine)
        q, k, v = (
            F.layer_norm(x, [192], *both.chunk(2), 1e-12).view(-1, 3, 2, 32).permute(1, 2, 0, 3)
        )
        expected = F.scaled_dot_product_attention(q, k, v, scale=1).transpose(0, 1).flatten(1)
        assert error(found, expected) < 1e-5


def test_an_lstm(kernels, monkeypatch):
    width, segments = 32, [normal(rows, 8 * 32) for rows in (5, 1)]
    if not kernels.batches:
        monkeypatch.setattr(type(kernels), "grain", 100_000)
    weight = normal(2, 4, width, width, scale=0.2)
    lstm = torch.nn.LSTM(8 * width, width, bias=False, bidirectional=True, dtype=torch.float64)
    for way, direct, recurrent in zip(
        ("", "_reverse"), torch.eye(8 * width).chunk(2), weight, strict=True
    ):
        getattr(lstm, f"weight_ih_l0{way}").data = direct.double()
        getattr(lstm, f"weight_hh_l0{way}").data = torch.tensor(recurrent).double().flatten(0, 1)
    packed = kernels.pack_recurrent(weight)
    results = run(kernels, lambda work, x: work.recur(packed, x, width), *segments)
    for segment, found in zip(segments, results, strict=True):
        assert error(found, lstm(*doubles(segment))[0].detach()) < 1e-5


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("precise", [False, True])
def test_threads_and_parts_change_no_bit(isa, precise, monkeypatch):
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    kernels, width = CpuKernels(), 140
    conv = ActivatedConv(normal(7, width, width), normal(width), -9, 3, precise=precise)
    packed, wanted = kernels.pack(conv), normal(2 * width)

    def layer(work, x):
        return work.convolve(packed, x, work.fit(x, constant(work, wanted), width), add=[x])

    for rows in 1, 13, 997:
        segment, results = normal(rows, width), []
        for count, grain in (1, 1e12), (2, 3e6), (5, 1e5):
            monkeypatch.setattr(CpuKernels, "grain", grain)
            with threads(count):
                results += run(kernels, layer, segment)
        assert all(torch.equal(result, results[0]) for result in results)


def test_layers_that_do_not_match_never_reach_a_kernel(kernels):
    packed = kernels.pack(ActivatedConv(normal(1, 8, 4), normal(4)))
    with pytest.raises(ValueError, match="do not match"):
        run(kernels, lambda work, x: work.convolve(packed, x), normal(3, 7))
    with pytest.raises(ValueError, match="do not match"):
        run(kernels, lambda work, x: work.convolve(packed, x, add=[x]), normal(3, 8))
