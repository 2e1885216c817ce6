"""Each fused kernel against its plain twin: on a GPU if there is one, else in the interpreter."""

import pytest
import torch
from triton_interpreter import DEVICE

pytest.importorskip("triton")

from legato.models.transformer import attention, sampler, triton_attention, triton_sampler
from legato.models.transformer.config import StackConfig
from legato.models.transformer.ops import Ops, Store
from legato.models.transformer.triton_ops import TritonOps


def config(heads=6, head_dim=12):
    sizes = {"vocab_size": 1, "hidden_size": 1, "intermediate_size": 1, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": heads, "num_key_value_heads": 2, "head_dim": head_dim}
    return StackConfig.model_validate(sizes | {"rms_norm_eps": 1e-6, "rope_theta": 1e4})


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(DEVICE, dtype)


@pytest.fixture(autouse=True)
def plain_twins(monkeypatch):
    torch.manual_seed(0)
    for module in (attention, sampler):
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

    expected = results(Ops(config()), *(t.double() for t in (x, weight, residual, gain)))
    found = results(TritonOps(config()), x, weight, residual, gain)
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_dtype=False)


@pytest.mark.parametrize("normed", [True, False])
@pytest.mark.parametrize("stored", [True, False])
def test_rotate(normed, stored):
    qkv, gains, turns, cache = normal(3, 10, 12), normal(24), normal(3, 12), normal(2, 2, 9, 12)
    results = []
    for ops in (Ops(config()), TritonOps(config())):
        store = Store(cache.clone(), torch.tensor([7, 0, 4], device=DEVICE))
        rotated = qkv.clone()
        ops.rotate(rotated, gains if normed else None, turns, store if stored else None)
        results.append((rotated, store.cache))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("heads", "head_dim"), [(6, 12), (8, 32)])
@pytest.mark.parametrize("programs", [1, 110], ids=["whole", "split"])
def test_attention(monkeypatch, heads, head_dim, programs):
    monkeypatch.setattr(triton_attention, "_PROGRAMS", programs)
    runs = {2: range(200, 201), 1: range(58, 69), 3: range(3)}
    slots = [slot for slot, run in runs.items() for _ in run] + [0, 0]
    positions = [position for run in runs.values() for position in run] + [0, 0]
    slots, positions = torch.tensor([slots, positions], device=DEVICE)
    table = torch.tensor([[0] * 4, [5, 2, 0, 0], [7, 1, 4, 6], [3, 0, 0, 0]], device=DEVICE).int()
    cache = normal(1, 2, 2, 8 * 64, head_dim)
    for page, written in ((6, 9), (2, 5), (3, 3)):
        cache[..., page * 64 + written : (page + 1) * 64, :] = torch.nan
    q = normal(len(slots), heads + 4, head_dim)[:, :heads]

    expected = attention.PagedAttention(cache, table, slots, positions)(0, q, q, q)
    found = triton_attention.attend(q, cache[0], table, slots, positions)

    torch.testing.assert_close(found[:-2], expected[:-2])


@pytest.mark.filterwarnings("ignore:invalid value")
def test_sampler():
    settings = [[0, 9, 1], [0.8, 30, 0.8], [2, 5, 1], [5, 70, 0.3], [1, 70, 1], [1, 9, 1e-9]]
    settings = torch.tensor([*settings, [1, 9, 1]], device=DEVICE)
    logits, keys = normal(7, 3, 70).mul(4).round() / 4, torch.arange(-3, 4, device=DEVICE) * 7**9
    logits[-1, 0, 3], logits[-1, 1, 5] = torch.nan, torch.inf

    found = triton_sampler.draw(logits, settings, keys)

    assert found.tolist() == sampler.draw(logits, settings, keys).tolist()
