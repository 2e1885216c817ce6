"""Stream ordering and graph replay, which only a card can show."""

import numpy as np
import pytest
import torch
from stalling import stall

from legato.runtime.devices.graphed import Graphed
from legato.runtime.devices.transfers import Download, Fence, staging, upload, upload_into
from legato.runtime.devices.work import complete
from legato.runtime.kernels.choice import choose_runner, choose_whole_kernels
from legato.runtime.networks.whole.kernels import ActivatedConv

pytestmark = pytest.mark.gpu

CUDA = torch.device("cuda")


def queued_without_waiting(work):
    """Do it behind a stall, twice: the first time may wait, to allocate or to load a kernel."""
    for _ in range(2):
        torch.cuda.synchronize()
        stall(200)
        stalled, result = Fence(CUDA), work()
    assert not stalled.done(), "the host waited for the device"
    return result


@pytest.mark.parametrize("length", [16, 16_000, 1_000_000])
def test_an_upload_does_not_wait_and_its_source_may_be_changed_at_once(length):
    target = torch.zeros(length, device=CUDA)

    def work():
        values = np.ones(length, np.float32)
        upload_into(target, values)
        values += 1
        placed = upload(values, CUDA)
        values += 1
        return placed

    placed = queued_without_waiting(work)
    assert target.unique().tolist() == [1] and placed.unique().tolist() == [2]


def test_staged_memory_is_not_handed_out_again_before_its_upload_has_run():
    targets = torch.zeros(8, 100_000, device=CUDA)
    stall(200)
    for number, target in enumerate(targets):
        upload_into(target, staging(len(target), torch.float32, CUDA).fill_(number))
    assert targets.amin(1).tolist() == targets.amax(1).tolist() == list(range(8))


@pytest.mark.parametrize("part", [np.s_[:], np.s_[:3, :5], np.s_[:0]])
def test_a_download_does_not_wait_and_holds_what_was_there_at_its_turn(part):
    values = torch.zeros(8, 8, device=CUDA)
    # The first attempt's download still holds its pinned memory during the second.
    spare = [Download(values[part]) for _ in range(2)]
    spare[-1].wait()
    del spare

    def work():
        download = Download(values.fill_(1)[part])
        values.fill_(2)
        return download

    download = queued_without_waiting(work)
    assert not download.done()
    assert np.array_equal(download.numpy(), np.ones((8, 8))[part]) and download.done()


def test_a_fence_stands_behind_its_own_stream_alone():
    side = torch.cuda.Stream()

    def work():
        with torch.cuda.stream(side):
            Fence(CUDA).wait()

    queued_without_waiting(work)


def test_replays_of_any_size_give_the_functions_results_and_leave_earlier_ones_alone():
    def function(x, scale):
        yield
        return (x + x.sum(0)) * scale

    row = torch.zeros(4, device=CUDA)
    graphed = Graphed(function, [row], [row], (2, 8, 32), captured=True)
    graphed.warm_up()
    counts = 32, 1, 9, 8, 3, 31
    given = [(torch.arange(4.0 * n).view(n, 4), torch.full((4,), float(n))) for n in counts]
    results = queued_without_waiting(lambda: [complete(graphed(*each)) for each in given])
    for result, each in zip(results, given, strict=True):
        assert torch.equal(result.cpu(), complete(function(*each)))


def test_whole_segments_that_share_a_graph_keep_their_own_results():
    kernels, random = choose_whole_kernels(CUDA), np.random.default_rng(0)
    weight = random.standard_normal((3, 16, 16), np.float32)
    layer = kernels.pack(ActivatedConv(weight, np.zeros(16, np.float32), first_tap=-1))

    def network(work, rows):
        return work.convolve(layer, rows)

    network.width = 16
    runner = choose_runner(network, kernels)
    runner.warm_up()
    lengths = [100], [90], [300, 7], [400, 500], [700]  # the last is too long for any graph
    batches = [[random.standard_normal((n, 16), np.float32) for n in each] for each in lengths]
    with runner._on_stream():
        stall(200)
    for batch, run in [(batch, runner.start(batch)) for batch in batches]:
        for rows, found in zip(batch, run.result(), strict=True):
            padded = np.pad(rows, ((1, 1), (0, 0)))
            expected = sum(padded[tap:][: len(rows)] @ weight[tap] for tap in range(3))
            assert abs(found - expected).max() < 5e-3 * abs(expected).max()
