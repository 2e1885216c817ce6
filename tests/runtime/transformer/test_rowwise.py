"""A pre-norm pass on the C kernel and on plain torch, against float64."""

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from stacks import threads
from torch.nn import functional as F

from legato.runtime.devices.work import complete
from legato.runtime.kernels.cpu import _kernel
from legato.runtime.transformer.host_cache import HostCache
from legato.runtime.transformer.rowwise import Sequences, rotary_turns
from legato.runtime.transformer.rowwise_cpu import CpuRowwise
from legato.runtime.transformer.rowwise_plain import PlainRowwise

ISAS = [name for name, _ in _kernel.instruction_sets()]
WIDTH, HEADS, KV_HEADS, HEAD_WIDTH, PREFIX, LENGTH = 21, 4, 2, 10, 5, 74
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(LENGTH, WIDTH)).astype(np.float32)
GAIN, BIAS = RANDOM.normal(size=(2, WIDTH)).astype(np.float32)
QKV, OUT, MIX = (
    (RANDOM.normal(size=shape) / np.sqrt(shape[1])).astype(dtype)
    for shape, dtype in [((80, WIDTH), bfloat16), ((WIDTH, 40), "f2"), ((2 * WIDTH, WIDTH), "f4")]
)
# The sequence's prefix has page 3 to itself.
TABLE = np.array([[0, 0, 0], [3, 1, 2]], np.int32)


def written(kind):
    network = kind(HostCache(4, 1, KV_HEADS, HEAD_WIDTH), rotary_turns(LENGTH, HEAD_WIDTH, 100))
    x = network.input(WIDTH)
    network.store(qkv := network.product(network.norm(x, GAIN, BIAS, 1e-5), network.matrix(QKV)), 0)
    network.narrow()
    x = network.product(network.attend(qkv, 0), network.matrix(OUT), BIAS, "tanh_gelu", add=x)
    factor, addend = network.product(x, network.matrix(MIX), after="silu").split(WIDTH)
    network.finish(network.multiply_add(x, factor, addend))
    return network


def run(network, positions, kept=None):
    places = np.array([(1, at, at + 1, PREFIX) for at in positions], np.int32)
    return complete(network.run([X[list(positions)]], Sequences(TABLE, places), kept))[0]


def expected():
    x, gain, bias, qkv, out, mix = (
        torch.from_numpy(each.astype(np.float64)) for each in (X, GAIN, BIAS, QKV, OUT, MIX)
    )
    heads = F.linear(F.layer_norm(x, [WIDTH], gain, bias), qkv).view(LENGTH, -1, HEAD_WIDTH)
    angles = torch.arange(LENGTH)[:, None, None] * 100 ** -(torch.arange(5).double() / 5)
    pairs = torch.view_as_complex(heads.unflatten(2, (5, 2))) * torch.exp(1j * angles)
    q, k, _ = torch.view_as_real(pairs).flatten(2).transpose(0, 1).split([4, 2, 2])
    v = heads[:, 6:].transpose(0, 1)
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    x = x + F.gelu(F.linear(mixed.transpose(0, 1).flatten(1), out, bias), approximate="tanh")
    factor, addend = F.silu(F.linear(x, mix)).chunk(2, dim=1)
    return (x * factor + addend).numpy()


@pytest.mark.parametrize("isa", ISAS)
def test_the_kernel_is_right_and_gives_the_same_bits_in_any_passes(isa, monkeypatch):
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    whole, network = run(written(CpuRowwise), range(LENGTH)), written(CpuRowwise)
    np.testing.assert_allclose(whole, expected(), atol=2e-5, rtol=0)
    with threads(3):
        assert not len(run(network, range(3), kept=0))
        assert np.array_equal(run(network, [60, *range(3, 60)], kept=1), whole[60:61])
        for part in range(61, 63), range(63, 73), [73]:
            assert np.array_equal(run(network, part), whole[list(part)])


def test_plain_torch_is_right():
    network = written(PlainRowwise)
    assert not len(run(network, range(3), kept=0))
    np.testing.assert_allclose(run(network, range(3, LENGTH), 70), expected()[3:73], atol=2e-5)


def test_a_sequence_that_outgrows_its_pages_is_refused():
    places = np.array([[1, PREFIX + 128, PREFIX + 129, PREFIX]], np.int32)
    with pytest.raises(ValueError, match="longer than its pages"):
        complete(written(CpuRowwise).run([X[:1]], Sequences(TABLE, places)))
