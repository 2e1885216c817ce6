"""Each fused kernel against its plain twin: on a GPU if there is one, else in the interpreter."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from triton_interpreter import DEVICE

pytest.importorskip("triton")

from legato.runtime.devices.placement import Placement
from legato.runtime.kernels.cuda.card import card_of
from legato.runtime.transformer import (
    attention,
    embeddings,
    sampler,
    tilings,
    triton_attention,
    triton_matmul,
    triton_quantize,
    triton_sampler,
)
from legato.runtime.transformer.config import StackConfig
from legato.runtime.transformer.ops import Ops, Store
from legato.runtime.transformer.places import Places, plan_places
from legato.runtime.transformer.quantization import Quantized, hadamard, quantize, spread
from legato.runtime.transformer.triton_ops import TritonOps


def config(heads=6, head_dim=12):
    sizes = {"vocab_size": 1, "hidden_size": 1, "intermediate_size": 1, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": heads, "num_key_value_heads": 2, "head_dim": head_dim}
    return StackConfig.model_validate(sizes | {"rms_norm_eps": 1e-6, "rope_theta": 1e4})


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(DEVICE, dtype)


@pytest.fixture(autouse=True)
def plain_twins(monkeypatch):
    torch.manual_seed(0)
    for module in (attention, embeddings, sampler):
        monkeypatch.setattr(module, "has_triton", lambda device: False)


@pytest.mark.parametrize(
    ("tokens", "inputs", "dtype", "tolerance"),
    [(3, 2048, torch.float16, 4e-3), (33, 2048, torch.float16, 4e-3), (3, 40, torch.float32, 1e-5)],
)
def test_products(tokens, inputs, dtype, tolerance):
    x, weight = normal(tokens, inputs, dtype=dtype), normal(80, inputs, dtype=dtype) / inputs**0.5
    residual, gain = normal(tokens, 80, dtype=dtype), normal(80, dtype=dtype)

    def results(ops, x, weight, residual, gain):
        projected = ops.project(x, weight, residual, gain)
        return [ops.linear(x, weight), ops.gated(x, weight), projected, residual]

    expected = results(
        Ops(config(), torch.float64), *(t.double() for t in (x, weight, residual, gain))
    )
    found = results(TritonOps(config(), dtype), x, weight, residual, gain)
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_dtype=False)


@pytest.mark.parametrize("gated", [False, True])
def test_every_tiling_covers_a_ragged_product(gated, monkeypatch):
    x, weight = normal(35, 136, dtype=torch.float16), normal(400, 136, dtype=torch.float16) / 12
    expected = x.double() @ weight.double().T
    expected = F.silu(expected[:, 0::2]) * expected[:, 1::2] if gated else expected
    for tiling in tilings.tilings_for(card_of(x.device), x.itemsize):
        monkeypatch.setattr(triton_matmul, "choose_tiling", lambda *_, tiling=tiling: tiling)
        found = triton_matmul.multiply(x, weight, x.dtype, gated=gated)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3, check_dtype=False)


def widened(x):
    """What a quantised row stands for, turned back."""
    if not isinstance(x, Quantized):
        return x
    size = spread(x.values.shape[1], x.values.dtype)
    rows = (x.values.float() * x.scales[:, None]).view(-1, size)
    return (rows @ hadamard(size, rows.device, rows.dtype) / size**0.5).view(x.values.shape)


@pytest.mark.parametrize("narrow", [torch.int8, torch.float8_e4m3fn])
@pytest.mark.parametrize(("tokens", "inputs"), [(3, 1024), (130, 144)])
def test_products_in_8_bits(narrow, tokens, inputs):
    x, weight = (quantize(normal(rows, inputs), narrow) for rows in (tokens, 96))
    weight.scales.div_(inputs**0.5)
    residual, gain = normal(tokens, 96), normal(96)
    exact = widened(x) @ widened(weight).T
    gate, up = exact[:, 0::2], exact[:, 1::2]
    ops, total = TritonOps(config(), torch.float32), residual + exact

    normed = ops.project(x, weight, residual, gain)

    # Hopper sums fp8 products in fewer bits than float32 has.
    close = partial(torch.testing.assert_close, atol=0.01, rtol=0.01)
    close([ops.linear(x, weight), ops.gated(x, weight)], [exact, F.silu(gate) * up])
    close(residual, total)
    assert rounds_as_well_as_torch(normed, ops.norm(residual, gain))


def rounds_as_well_as_torch(found, x):
    expected = quantize(x, found.values.dtype)
    return (widened(found) - x).norm() < 1.1 * (widened(expected) - x).norm()


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("narrow", [torch.int8, torch.float8_e4m3fn])
def test_quantize(narrow):
    x = normal(6, 192)
    x[1, 7], x[2], x[-1, 100] = 3000, 0, torch.nan
    found = triton_quantize.quantize(x, narrow)
    assert found.scales[-1].isnan(), "or a model that has overflowed would go on as noise"
    assert rounds_as_well_as_torch(Quantized(found.values[:-1], found.scales[:-1]), x[:-1])
    assert not widened(found)[2].any()


@pytest.mark.parametrize("narrow", [None, "int8"])
def test_embeddings(narrow, monkeypatch):
    parts, ids = [torch.randn(5, 520), torch.zeros(1, 520)], torch.tensor([[4, 5, 0], [2, 2, 1]])
    table = embeddings.Embeddings(parts, Placement(DEVICE, "float32", narrow))
    plain = table(ids.to(DEVICE))
    monkeypatch.setattr(embeddings, "has_triton", lambda device: True)
    torch.testing.assert_close(table(ids.to(DEVICE)), plain)
    # Three rows, each within half a step of 1/127 of its peak.
    exact = torch.cat(parts)[ids].sum(1)
    assert (plain.cpu() - exact).abs().max() < 1.5 * parts[0].abs().max() / 127


@pytest.mark.parametrize("normed", [True, False])
@pytest.mark.parametrize("stored", [True, False])
def test_rotate(normed, stored):
    qkv, gains, turns, cache = normal(3, 10, 12), normal(24), normal(3, 12), normal(2, 2, 9, 12)
    results = []
    for ops in (Ops(config(), qkv.dtype), TritonOps(config(), qkv.dtype)):
        store = Store(cache.clone(), torch.tensor([7, 0, 4], device=DEVICE))
        rotated = qkv.clone()
        ops.rotate(rotated, gains if normed else None, turns, store if stored else None)
        results.append((rotated, store.cache))
    torch.testing.assert_close(*results)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # padding rows hold anything
@pytest.mark.parametrize(("heads", "head_dim"), [(6, 12), (8, 32)])
@pytest.mark.parametrize("programs", [1, 140], ids=["sharing", "split"])
def test_attention(monkeypatch, heads, head_dim, programs):
    """Slots 2 and 4 share a prefix, 1 crosses the end of its own, and 3 has none."""
    monkeypatch.setattr(triton_attention, "_PROGRAMS", programs)
    monkeypatch.setattr(triton_attention, "_SHARING_PROGRAMS", 2)
    monkeypatch.setattr(triton_attention, "_FOLDED_AT_ONCE", 1)
    runs = {2: range(200, 201), 1: range(52, 63), 3: range(3), 4: range(70, 88)}
    table = [[0] * 5, [5, 2, 0, 0, 0], [7, 1, 4, 6, 9], [3, 0, 0, 0, 0], [7, 1, 8, 0, 0]]
    table, prefixes = np.array(table, np.int32), np.array([0, 58, 70, 0, 70], np.int32)
    tokens = [(slot, position) for slot, run in runs.items() for position in run]
    lines = np.zeros((len(tokens) + 2, len(Places._fields)), np.int32)
    lines[:-2, :2] = tokens
    plan_places(lines[:-2], prefixes, table[:, 0])
    places = Places(*torch.tensor(lines.T.copy(), device=DEVICE))
    table, cache = torch.tensor(table, device=DEVICE), normal(1, 2, 2, 10 * 64, head_dim)
    for page, written in ((5, 58), (2, 5), (1, 6), (9, 3), (3, 3), (8, 18)):
        cache[..., page * 64 + written : (page + 1) * 64, :] = torch.nan
    q = normal(len(lines), heads + 4, head_dim)[:, :heads]

    expected = attention.PagedAttention(cache, table, places)(0, q, q, q)
    found = triton_attention.attend(q, cache[0], table, places)

    assert places.tile_counts[:4].tolist() == [5, 16, 3, 0]
    torch.testing.assert_close(found[:-2], expected[:-2])


@pytest.mark.filterwarnings("ignore:invalid value")
def test_sampler():
    settings = [[0, 9, 1], [0.8, 30, 0.8], [2, 5, 1], [5, 70, 0.3], [1, 70, 1], [1, 9, 1e-9]]
    settings = torch.tensor([*settings, [1, 9, 1]], device=DEVICE)
    logits, keys = normal(7, 3, 70).mul(4).round() / 4, torch.arange(-3, 4, device=DEVICE) * 7**9
    logits[-1, 0, 3], logits[-1, 1, 5] = torch.nan, torch.inf

    found = triton_sampler.sample(logits, settings, keys)

    assert found.tolist() == sampler.sample(logits, settings, keys).tolist()
