"""How models share a card, which is faked."""

from itertools import permutations
from types import SimpleNamespace

import pytest
import torch

from legato.errors import BadOptionError, ModelError
from legato.runtime.devices import memory
from legato.runtime.devices.memory_plan import GIB, Memory, plan_memory, tensor_bytes
from legato.runtime.devices.placement import Placement
from legato.session.config import ServiceConfig
from legato.session.service import Service

GPU = Placement("cuda")
LARGE = Memory(weights={"weights": 8 * GIB}, workspace=GIB, least_cache=GIB, most_cache=70 * GIB)
SMALL = Memory(shared={"BERT": GIB}, workspace=GIB, least_cache=GIB // 4, most_cache=6 * GIB)
NO_CACHE = Memory(weights={"weights": GIB})


@pytest.fixture(autouse=True)
def card(monkeypatch):
    card = SimpleNamespace(free=80 * GIB, total_memory=80 * GIB)
    monkeypatch.setattr(memory, "free_memory", lambda _: card.free)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    return card


def test_with_no_bound_caches_take_half_of_what_the_weights_leave():
    assert plan_memory({"large": LARGE}, GPU) == {"large": 36 * GIB}


@pytest.mark.parametrize(
    ("bound", "large", "small"), [(40.75, 22, 6), (18.75, 3, 3), (14.5, 1, 0.75)]
)
def test_a_bound_is_shared_alike_in_any_order(bound, large, small):
    for order in permutations({"large": LARGE, "small": SMALL, "none": NO_CACHE}.items()):
        caches = plan_memory(dict(order), GPU, bound)
        assert caches == {"large": large * GIB, "small": small * GIB, "none": 0}


def test_a_bound_above_what_is_free_changes_nothing(card):
    card.free = 10.5 * GIB
    assert plan_memory({"a": LARGE}, GPU, 200) == plan_memory({"a": LARGE}, GPU)


def test_models_that_fit_only_apart_are_refused_together(card):
    card.free = 15 * GIB
    with pytest.raises(ModelError, match=r"^a with b needs 20\.0 GiB .* has 15\.0 GiB free"):
        plan_memory({"a": LARGE, "b": LARGE}, GPU)
    with pytest.raises(ModelError, match=r"needs 10\.8 GiB .*driver 0\.8.* --gpu-memory is 10:"):
        plan_memory({"a": LARGE}, GPU, 10)


def test_shared_weights_count_once(card):
    card.free = 6 * GIB
    assert set(plan_memory(dict.fromkeys("abcd", SMALL), GPU).values()) == {GIB // 4}


def test_a_model_that_joins_others_gets_only_what_they_leave(card):
    serving = [LARGE.with_cache(10 * GIB), SMALL.with_cache(GIB)]  # 22 GiB, with BERT
    assert plan_memory({"b": SMALL}, GPU, 25.75, serving) == {"b": 2 * GIB}
    with pytest.raises(ModelError, match=r"needs 32\.8 GiB .*already loaded 22\.0.* is 25\.75"):
        plan_memory({"b": LARGE}, GPU, 25.75, serving)
    card.free = 11 * GIB  # of which they need 2 when they are busy
    with pytest.raises(ModelError, match=r"needs 10\.0 GiB .* has 9\.0 GiB free"):
        plan_memory({"b": LARGE}, GPU, None, serving)


def test_a_cpu_is_refused_only_beside_models_that_are_serving():
    vast = Memory(weights={"weights": 1 << 50}, least_cache=1 << 50, most_cache=1 << 51)
    assert plan_memory({"vast": vast}, Placement("cpu"), 1) == {"vast": 1 << 50}
    with pytest.raises(ModelError, match="on the CPU"):
        plan_memory({"vast": vast}, Placement("cpu"), None, [NO_CACHE])


def test_torch_is_held_to_the_bound(monkeypatch):
    given = []
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda *a: given.append(a))
    for bound in 20.75, 500:
        memory.bound_memory("cuda:1", tensor_bytes(bound))
    assert given == [(0.25, 1), (1.0, 1)]


@pytest.mark.parametrize("bound", [0, -1, float("nan"), float("inf"), "8"])
def test_a_bound_must_be_a_positive_number(bound):
    with pytest.raises(BadOptionError, match="gpu_memory: must be a number of GiB"):
        Service.load(ServiceConfig(gpu_memory=bound))
