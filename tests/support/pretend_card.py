"""A graphics card that is not there. Legato runs on it unchanged, and Triton compiles for it.

Its tensors have shapes and no values, its launches do nothing, and whatever is read back is one.
Plugging it in changes the whole process, which must not be using Triton's interpreter.
"""

from contextlib import nullcontext
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import torch
import triton
from torch import Tensor
from torch.overrides import TorchFunctionMode
from triton._C.libtriton import ir, nvidia, passes
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler

DEVICE = torch.device("cuda", 0)
_PLACES = {Tensor.device.__get__: DEVICE, Tensor.is_cuda.__get__: True}
_DESCRIPTIONS = {torch.device, Tensor.shape.__get__, Tensor.dtype.__get__, Tensor.data_ptr}
_READS = {Tensor.item, Tensor.tolist, Tensor.cpu, Tensor.numpy}
_READS |= {Tensor.__bool__, Tensor.__float__, Tensor.__int__}


class Card(NamedTuple):
    name: str
    capability: int
    cores: int
    # The most for one block, from the table of limits in NVIDIA's CUDA programming guide.
    shared_bytes: int


CARDS = {
    "sm_86": Card("RTX 3060", 86, 28, 99 << 10),
    "sm_89": Card("RTX 4090", 89, 128, 99 << 10),
    "sm_120": Card("RTX 5070", 120, 48, 99 << 10),
}


class _Idle:
    """A stream, an event or a graph."""

    device = DEVICE

    def __init__(self, *_, **__):
        pass

    def __getattr__(self, name):
        return _Idle


class _Tensors(TorchFunctionMode):
    """Keeps the card's tensors on torch's meta device."""

    def __torch_function__(self, function, types, given=(), named=None):
        named = named or {}
        if function in _DESCRIPTIONS:
            return function(*given, **named)
        named.pop("pin_memory", None)
        is_on_card = bool(given) and isinstance(given[0], Tensor) and given[0].is_meta
        if is_on_card and function in _PLACES:
            return _PLACES[function]
        if is_on_card and (
            function in _READS or (function is Tensor.to and _is_host(given, named))
        ):
            given = torch.ones_like(given[0], device="cpu"), *given[1:]
        return function(*map(_to_meta, given), **{k: _to_meta(v) for k, v in named.items()})


def _is_host(given, named):
    return any(_is_device(each, "cpu") for each in (*given, *named.values()))


def _is_device(value, kind):
    return isinstance(value, (torch.device, str)) and str(value).startswith(kind)


def _to_meta(value):
    return "meta" if _is_device(value, "cuda") else value


def plug_in(card):
    major, minor = divmod(card.capability, 10)
    properties = SimpleNamespace(
        major=major,
        minor=minor,
        multi_processor_count=card.cores,
        shared_memory_per_block_optin=card.shared_bytes,
        total_memory=32 << 30,
        is_integrated=False,
    )
    vars(torch.cuda).update(
        dict.fromkeys(("Stream", "Event", "CUDAGraph", "current_stream"), _Idle),
        **dict.fromkeys(("synchronize", "empty_cache", "graph_pool_handle"), _Idle),
        **dict.fromkeys(("stream", "device", "device_of"), nullcontext),
        device_count=lambda: 1,
        get_device_properties=lambda _: properties,
        get_device_capability=lambda _: (major, minor),
        get_device_name=lambda _: card.name,
        mem_get_info=lambda _: (properties.total_memory,) * 2,
    )
    _Tensors().__enter__()
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", card.capability, 32),
            launcher_cls=lambda *_: _Idle,
            utils=SimpleNamespace(
                get_device_properties=lambda _: {"max_shared_mem": card.shared_bytes},
                load_binary=lambda *_: (_Idle(), _Idle(), 0, 0, 1024),
            ),
        )
    )


def compile_to_layout(source, **named):
    """As ``triton.compile``, up to where shared memory is laid out. That is a tenth of it."""
    add_stages = compiler.CUDABackend.add_stages

    def add_early_stages(backend, stages, options, language):
        add_stages(backend, stages, options, language)
        capability = backend.target.arch
        version = compiler.get_ptx_version_from_options(options, capability)
        del stages["llir"], stages["ptx"]
        stages["cubin"] = lambda module, facts: _lay_out(module, facts, capability, version)

    with mock.patch.object(compiler.CUDABackend, "add_stages", add_early_stages):
        # The cache's key takes these in, so that a part is never mistaken for the whole.
        return triton.compile(source, **named, _env_vars={"compiled": "to layout"})


def _lay_out(module, facts, capability, ptx_version):
    """The first passes of Triton's ``make_llir``."""
    manager = ir.pass_manager(module.context)
    passes.ttgpuir.add_combine_tensor_select_and_if(manager)
    passes.ttgpuir.add_allocate_warp_groups(manager)
    passes.convert.add_scf_to_cf(manager)
    nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(manager, capability, ptx_version)
    manager.run(module, "lay_out")
    facts.update(name=module.get_entry_func_name(), shared=module.get_int_attr("ttg.shared"))
    return b""
