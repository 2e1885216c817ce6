"""The fused layers of a text encoder, against plain torch's."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stacks import Seeded, threads

from legato.runtime.kernels.cpu import _kernel
from legato.runtime.kernels.cpu.sentence import FusedSentenceLayers
from legato.runtime.networks.sentence import Attention, Norm
from legato.runtime.networks.sentence_plain import PlainSentenceLayers


def conv(make, width):
    layer = make.conv(width, width, 3)
    layer = replace(layer, bias=layer.bias[0])
    return lambda layers: layers.conv(layer), width, width


def norm(make, width):
    spread = make.conv(1, width, 3, dilation=3)
    spread = replace(spread, bias=spread.bias[0])
    layer = Norm(make.normal(width), make.normal(width), spread, gelu=True)
    return lambda layers: layers.norm(layer), width, width


def attention(make, width):
    layer = Attention(make.normal(9, width, scale=0.3), make.normal(9, width, scale=0.3))
    return lambda layers: layers.attention(layer), 6 * width, 2 * width


@pytest.mark.parametrize("kind", [conv, norm, attention])
@pytest.mark.parametrize("isa", [name for name, _ in _kernel.instruction_sets()])
@settings(max_examples=12)
@given(rows=st.integers(1, 70), width=st.integers(8, 50))
def test_a_layer_is_torchs_with_the_same_bits_on_any_thread_count(kind, isa, rows, width):
    make = Seeded(rows)
    build, inputs, outputs = kind(make, width)
    x, add = make.normal(rows, inputs, scale=0.5).numpy(), make.normal(rows, outputs).numpy()
    with mock.patch.dict("os.environ", LEGATO_CPU_ISA=isa):
        fused = build(FusedSentenceLayers())
    with threads(1):
        alone, expected = fused(x, add), build(PlainSentenceLayers())(x, add)
    assert np.abs(alone - expected).max() < 1e-5 * np.abs(expected).max()
    with threads(3):
        assert np.array_equal(fused(x, add), alone)
