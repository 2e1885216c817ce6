"""A token's result from each compiled kernel has the same bits, whatever is beside it.

The interpreter could not show this, because it has none of the compiler's or the card's choices.
"""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from triton_interpreter import DEVICE

pytest.importorskip("triton")

from legato.runtime.devices.choice import has_fp8
from legato.runtime.kernels.cuda.card import card_of
from legato.runtime.transformer import tilings, triton_attention, triton_matmul
from legato.runtime.transformer.pages import PAGE, gap_after
from legato.runtime.transformer.places import Places, plan_places
from legato.runtime.transformer.quantization import Quantized, quantize
from legato.runtime.transformer.triton_ops import TritonOps

pytestmark = pytest.mark.gpu

FP8 = torch.float8_e4m3fn


def normal(*shape, dtype):
    if dtype == FP8 and not has_fp8(torch.device(DEVICE)):
        pytest.skip("this card has no fp8")
    x = torch.randn(shape, device=DEVICE)
    return quantize(x, dtype) if dtype.itemsize == 1 else x.to(dtype)


def rows(x, chosen):
    if isinstance(x, Quantized):
        return Quantized(*(rows(part, chosen) for part in x))
    return x[chosen].clone()


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize(
    ("dtype", "stored"),
    [
        (torch.bfloat16, torch.bfloat16),
        (torch.float16, torch.float32),
        (torch.float32, torch.float32),
        (torch.int8, torch.float32),
        (FP8, torch.bfloat16),
    ],
)
def test_a_product_in_any_tiling(dtype, stored, gated, monkeypatch):
    x, weight, found = normal(300, 2576, dtype=dtype), normal(704, 2576, dtype=dtype), []
    options = {"gated": gated, "bias": normal(704, dtype=torch.float32)}
    for tiling in tilings.tilings_for(card_of(torch.device(DEVICE)), dtype.itemsize):
        monkeypatch.setattr(triton_matmul, "choose_tiling", lambda *_, tiling=tiling: tiling)
        found.append(triton_matmul.multiply(x, weight, stored, **options))
        alone = triton_matmul.multiply(rows(x, [77]), weight, stored, **options)
        assert torch.equal(found[-1], found[0]) and torch.equal(alone[0], found[0][77]), tiling


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8, FP8])
def test_a_projection_and_its_norm_at_any_size(dtype):
    ops = TritonOps(SimpleNamespace(eps=1e-6), torch.bfloat16)
    x, residual = (normal(1024, 2560, dtype=torch.bfloat16) for _ in range(2))
    weight, gain = normal(2560, 2560, dtype=dtype), normal(2560, dtype=torch.bfloat16)

    def results(count):
        total = residual[:count].clone()
        normed = ops.project(x[:count], weight, total, gain)
        parts = normed if isinstance(normed, Quantized) else [normed]
        return [part[:16].float() for part in (total, ops.norm(total, gain), *parts)]

    torch.testing.assert_close(results(16), results(1024), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("heads", "kv_heads", "head_dim", "prefix", "dtype"),
    [
        (32, 8, 128, 300, torch.bfloat16),
        (24, 8, 128, 300, torch.float16),
        (16, 16, 32, 0, torch.float16),
        (6, 2, 32, 300, torch.float32),
    ],
)
def test_attention_in_a_prefill_or_a_decode_of_any_size(heads, kv_heads, head_dim, prefix, dtype):
    length = 1200
    pages = -(-(length + gap_after(prefix)) // PAGE)
    # Every slot names the same pages, so any of them can decode any position.
    table = torch.arange(pages, dtype=torch.int32, device=DEVICE).repeat(length + 1, 1)
    cache = normal(2, kv_heads, pages * PAGE, head_dim, dtype=dtype)
    q = normal(length, heads, head_dim, dtype=dtype)

    def attend(slots, positions):
        lines, by_slot = np.zeros((length, len(Places._fields)), np.int32), np.ones(len(table), int)
        own = lines[: len(positions)]
        own[:, 0], own[:, 1] = slots, positions
        plan_places(own, prefix * by_slot, by_slot)
        places = Places(*torch.tensor(lines.T.copy(), device=DEVICE)[:, : len(own)])
        return triton_attention.attend(q[positions], cache, table, places)

    prefill, order = attend(1, np.arange(length)), np.random.default_rng(0).permutation(length)
    for count in (1, 4, 16, 200):
        for chosen in order.reshape(-1, count)[:30]:
            assert torch.equal(attend(1 + np.arange(count), chosen), prefill[chosen])
        chunk = np.arange(295, 295 + count)
        assert torch.equal(attend(1, chunk), prefill[chunk])
