"""The post-norm stack's back ends against torch's own encoder layers."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from triton_interpreter import DEVICE

from legato.errors import ModelError
from legato.runtime.checkpoints.weights import Entry, Weights
from legato.runtime.devices.placement import Placement
from legato.runtime.devices.work import complete
from legato.runtime.kernels.cpu import _kernel
from legato.runtime.transformer import attention, post_norm_loading, post_norm_torch
from legato.runtime.transformer.post_norm import Affine, PostNormConfig
from legato.runtime.transformer.post_norm_loading import load_post_norm

CONFIG = PostNormConfig(
    layers=2, width=64, heads=2, activation="relu", epsilon=1e-5, longest=128, cache_tokens=256
)
MODULES = ["self_attn.in_proj_", "self_attn.out_proj.", "norm1.", "linear1.", "linear2.", "norm2."]
ISAS = [name for name, _ in _kernel.instruction_sets()]
# Each sequence's tokens, and how many of them open it. The first crosses into a second page.
SEQUENCES = [(67, 9), (7, 7)]


def judge(activation):
    """Its weights are whole float16 numbers, and some of those are subnormal."""
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(64, 2, 80, dropout=0.0, activation=activation)
    layers = nn.ModuleList([layer, nn.TransformerEncoderLayer(64, 2, 80, 0.0, activation)])
    for tensor in layers.requires_grad_(False).parameters():
        tensor.copy_((tensor + 0.05 * torch.randn_like(tensor)).half())
    layer.linear1.weight[0] = (5e-5 * torch.linspace(-1, 1, 64)).half()
    return layers


def load(layers, activation, device="cpu", quantization=None, cache_bytes=None):
    weights = Weights({name: Entry.of(t) for name, t in layers.state_dict().items()}, "test")
    placement = Placement(str(device), "float32", quantization, cache_bytes=cache_bytes)
    config = replace(CONFIG, activation=activation)
    return load_post_norm(weights, [[module] for module in MODULES], config, placement)


def inputs():
    generator = torch.Generator().manual_seed(1)
    return [torch.randn(length, 64, generator=generator) for length, _ in SEQUENCES]


def expected(layers):
    outputs = []
    for x, (length, opening) in zip(inputs(), SEQUENCES, strict=True):
        hidden = torch.arange(length) > torch.arange(length).clamp(min=opening - 1)[:, None]
        for layer in layers:
            x = layer(x, hidden)
        outputs.append(x)
    return torch.cat(outputs)


def run(stack, passes):
    """``passes`` lists, for each pass, how many more tokens of each sequence it holds."""
    slots, rest = [2, 1], inputs()
    for slot, pages, (_, opening) in zip(slots, ([3, 1], [2]), SEQUENCES, strict=True):
        stack.assign(slot, pages, opening)
    outputs = [[] for _ in SEQUENCES]
    for counts in passes:
        done = [sum(map(len, each)) for each in outputs]
        x = torch.cat([rows[n : n + c] for rows, n, c in zip(rest, done, counts, strict=True)])
        owners = torch.tensor(slots).repeat_interleave(torch.tensor(counts))
        positions = torch.cat([torch.arange(n, n + c) for n, c in zip(done, counts, strict=True)])
        arguments = (each.to(stack.device) for each in (x, owners.int(), positions.int()))
        for own, new in zip(outputs, complete(stack(*arguments)).cpu().split(counts), strict=True):
            own.append(new)
    stack.discard([1, 2, 3])
    return torch.cat([rows for each in outputs for rows in each])


AT_ONCE, PIECEMEAL = [(67, 7)], [(61, 0), (3, 7), (2, 0), (1, 0)]


@pytest.mark.parametrize("activation", ["relu", "gelu"])
@pytest.mark.parametrize("isa", ISAS)
def test_the_cpu_kernel_gives_the_same_bits_in_any_passes(isa, activation, monkeypatch):
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    layers = judge(activation)
    stack = load(layers, activation)
    whole = run(stack, AT_ONCE)
    torch.testing.assert_close(whole, expected(layers), atol=1e-5, rtol=0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert torch.equal(run(stack, PIECEMEAL), whole)


@pytest.mark.parametrize("isa", ISAS)
def test_int8_weights_on_the_cpu_kernel_are_close_and_give_the_same_bits(isa, monkeypatch):
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    layers = judge("relu")
    stack = load(layers, "relu", quantization="int8")
    whole = run(stack, AT_ONCE)
    assert 1e-4 < (whole - expected(layers)).square().mean().sqrt() < 2e-2
    assert torch.equal(run(stack, PIECEMEAL), whole)


@pytest.mark.parametrize("isa", ISAS)
def test_every_half_is_widened_exactly(isa, monkeypatch):
    monkeypatch.setenv("LEGATO_CPU_ISA", isa)
    halves = torch.arange(-(1 << 15), 1 << 15).short().view(torch.float16)
    halves = halves[halves.isfinite()]
    project = load(judge("relu"), "relu").projection(Affine(halves[:, None], 0 * halves))
    assert torch.equal(project(torch.ones(1, 1))[0], halves.float())


@pytest.mark.parametrize(
    ("fused", "activation", "quantization", "tolerance"),
    [
        (False, "gelu", None, 1e-5),
        (False, "relu", "int8", 0.1),
        (True, "gelu", None, 1e-5),
        (True, "relu", "int8", 0.1),
    ],
)
def test_the_torch_stack(fused, activation, quantization, tolerance, monkeypatch):
    monkeypatch.setattr(post_norm_loading, "has_cpu_kernel", lambda: False)
    if fused:
        pytest.importorskip("triton")
        for module in (attention, post_norm_torch):
            monkeypatch.setattr(module, "has_triton", lambda device: True)
    layers = judge(activation)
    stack = load(layers, activation, DEVICE if fused else "cpu", quantization)
    assert stack.capturable == fused
    actual = run(stack, [(66, 7), (1, 0)])
    torch.testing.assert_close(actual, expected(layers), atol=tolerance, rtol=0)


@pytest.mark.parametrize("fused", [False, True])
def test_the_cache_takes_the_size_that_it_is_given_up_to_what_it_can_use(fused, monkeypatch):
    if not fused:
        monkeypatch.setattr(post_norm_loading, "has_cpu_kernel", lambda: False)
    layers, page = judge("relu"), 64 * CONFIG.layers * 2 * CONFIG.width * 4
    sizes = [4 * page - 1, 4 * page, 100 * page, None]
    assert [load(layers, "relu", cache_bytes=size).pages for size in sizes] == [3, 4, 5, 5]
    with pytest.raises(ModelError, match="key-value cache needs"):
        load(layers, "relu", cache_bytes=3 * page - 1)
