"""On a CPU, a token's result has the same bits whatever is beside it."""

import pytest
import torch
from seeded_higgs import write_v2, write_v3
from seeded_omnivoice import write_omnivoice
from stepping import begin, finish

from legato.models.description import Reference
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels.cpu import _kernel
from legato.runtime.kernels.cpu.dots import TYPES, dots
from legato.runtime.transformer.stack import Stack

VOICE = Reference("clone", torch.arange(560).view(70, 8).numpy(), "A voice.", 0.1)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("isa", [name for name, _ in _kernel.instruction_sets()])
def test_a_product_is_right_and_has_the_same_bits_in_any_batch(isa, dtype, monkeypatch):
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    torch.manual_seed(0)
    x, weight = torch.randn(23, 4099) / 1000, (20 * torch.randn(53, 4099)).to(dtype)
    whole = dots(x, weight)
    torch.testing.assert_close(whole, (x.double() @ weight.double().T).float())
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert torch.equal(torch.cat([dots(part, weight) for part in x.split([1, 5, 17])]), whole)


@pytest.fixture
def states(monkeypatch):
    """The bytes of each token's final state. Codes alone would seldom show a last bit."""
    found, call = set(), Stack.__call__

    def record(*arguments):
        hidden = call(*arguments)
        found.update(row.tobytes() for row in hidden.float().numpy())
        return hidden

    monkeypatch.setattr(Stack, "__call__", record)
    return found


@pytest.mark.parametrize(
    ("write", "precision"),
    [
        (write_v3, ("float32", None)),
        (write_v3, ("float32", "int8")),
        (write_v2, ("bfloat16", None)),
    ],
)
def test_higgs_in_other_chunks_in_company_and_after_a_preemption(
    write, precision, states, tmp_path
):
    write(tmp_path)
    alone, crowded = (load_model(str(tmp_path), Placement("cpu", *precision)) for _ in range(2))
    frames = finish(alone, begin(alone, "Hello.", VOICE, max_frames=8))
    expected = set(states)
    states.clear()

    crowded.runner.max_prefill = 37
    other, own = (begin(crowded, text, VOICE, max_frames=8) for text in ("Another.", "Hello."))
    while own.sampled < 3:
        crowded.step([other, own])
    crowded.batcher.cache.preempt(own)
    before = set(states)
    states.clear()

    assert finish(crowded, own, other) == frames
    assert expected <= before | states


@pytest.mark.parametrize("quantization", [None, "int8"])
def test_omnivoice_in_company(quantization, states, tmp_path):
    model = load_model(
        str(write_omnivoice(tmp_path, ["Hi."])), Placement("cpu", None, quantization)
    )
    finish(model, begin(model, "Hello.", VOICE, steps=2))
    expected = set(states)
    states.clear()
    finish(model, *(begin(model, text, VOICE, steps=2) for text in ("One more.", "Hello.", "No.")))
    assert expected <= states
