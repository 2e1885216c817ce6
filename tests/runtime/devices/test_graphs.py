from contextlib import contextmanager

import pytest
import torch

from legato.runtime.devices import graphs
from legato.runtime.devices.capture import Capturer
from legato.runtime.devices.graphs import Graphs, ladder
from legato.runtime.devices.guest import as_guest


@pytest.fixture
def captures(monkeypatch):
    """Stands in for CUDA, which alone can record a graph."""
    captured = []

    def capture(work):
        work()
        captured.append(work.args[0])
        return work

    monkeypatch.setattr(graphs, "Capturer", lambda device: capture)
    return captured


@pytest.mark.parametrize(("limit", "tile"), [(768, 16), (4096, 64), (1000, 7), (5, 16)])
def test_padding_is_at_most_a_tenth_or_under_one_tile(captures, limit, tile):
    cache = Graphs(lambda size: None, ladder(limit, tile), torch.device("cuda"))
    for count in range(1, limit + 1):
        size = cache.padded(count)
        assert count <= size <= limit
        assert size <= 1.1 * count or size - count < tile


def test_the_number_of_shapes_grows_with_the_logarithm_of_the_limit():
    assert len(ladder(100_000, 16)) < 100


def test_a_long_request_changes_no_later_shape_and_nothing_is_captured_twice(captures):
    ran = []
    sizes = ladder(4096, 64)
    cache = Graphs(ran.append, sizes, torch.device("cuda"))
    for count in (10, 4000, 10):
        cache.run(cache.padded(count))
    assert ran == [64, 4096, 64]
    cache.warm_up()
    for count in range(1, 4097):
        cache.run(cache.padded(count))
    assert sorted(captures) == sizes


def test_a_guest_compiles_beside_its_host_and_records_only_while_that_is_paused():
    events, capturer = [], Capturer.__new__(Capturer)
    capturer._record = lambda work: events.append("record")

    @contextmanager
    def pause():
        events.append("pause")
        yield
        events.append("resume")

    with as_guest(pause):
        capturer(lambda: events.append("compile"))
    capturer(lambda: events.append("compile"))
    assert events == ["compile", "pause", "record", "resume", "record"]


def test_without_cuda_nothing_is_padded_or_warmed():
    ran = []
    cache = Graphs(ran.append, ladder(256, 16), torch.device("cpu"))
    cache.warm_up()
    cache.run(cache.padded(3))
    assert ran == [3]
