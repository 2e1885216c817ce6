"""The talker's GPU path, with padding: on a GPU if there is one, else in Triton's interpreter."""

import pytest
import torch
from seeded_qwen import SMALL_WIDE, write_qwen
from talking import Talk, load_runner
from triton_interpreter import DEVICE

from legato.models.qwen3_tts.predictor_ops import Choice, PredictorOps
from legato.models.qwen3_tts.runner import TalkerRunner
from legato.runtime.devices import graphs
from legato.runtime.devices.placement import Placement
from legato.runtime.transformer import stack_runner
from legato.runtime.transformer.batcher import Batcher

pytest.importorskip("triton")

from legato.models.qwen3_tts.triton_predictor import TritonPredictorOps

CACHE_BYTES = 1 << 20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    # Neither a head nor a row fills its block.
    odd = SMALL_WIDE["predictor"] | {"head_dim": 24, "hidden_size": 40}
    return write_qwen(tmp_path_factory.mktemp("talker"), SMALL_WIDE | {"predictor": odd})


@pytest.fixture(scope="module")
def twins(folder):
    def stack(device):
        runner = load_runner(folder, Placement(device, "float32"), CACHE_BYTES)
        return runner.network.predictor.stack

    return (PredictorOps(stack("cpu")), "cpu"), (TritonPredictorOps(stack(DEVICE)), DEVICE)


def test_fused_attention_is_the_plain_one_at_each_kind_of_position(twins):
    def attend(ops, device):
        chance = torch.Generator().manual_seed(0)
        cache = torch.randn(1, 2, 4, 16, 24, generator=chance)
        cache[:, :, :, 15], cache = torch.nan, cache.to(device)
        passes = [(0, 4), (2, 2), (14, 2), (15, 2)]
        given = [(at, torch.randn(count, 8, 24, generator=chance)) for at, count in passes]
        mixed = [ops.attend(cache, at, 0, qkv.to(device)).flatten(1) for at, qkv in given]
        return torch.cat(mixed).cpu(), cache.cpu()

    torch.testing.assert_close(attend(*twins[1]), attend(*twins[0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # for the row that is not a number
def test_the_fused_choice_is_the_plain_one(twins):
    def choose(ops, device):
        chance = torch.Generator().manual_seed(0)
        logits, table = (torch.randn(*shape, generator=chance) for shape in [(5, 90), (90, 40)])
        logits[4, 3] = torch.nan
        settings = torch.tensor([[0, 50, 1], [0.9, 50, 1], [2, 90, 0.5], [5, 3, 1], [1, 9, 1]])
        frames, keys = torch.zeros(5, 3, dtype=torch.int32, device=device), torch.arange(5)
        given = [each.to(device) for each in (logits, settings, keys)]
        fed = ops.choose(Choice(*given, 8192, frames[:, 1]), table.to(device))
        ops.choose(Choice(*given, 16384, frames[:, 2]), None)
        return [each.cpu() for each in (frames, *fed)]

    torch.testing.assert_close(choose(*twins[1]), choose(*twins[0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_step_is_one_graph_whose_predictor_leaves_out_a_prompts_rows(folder, monkeypatch):
    def speak(runner):
        first, second, batcher = Talk(runner, 0, 7), Talk(runner, 1, 3), Batcher(runner)
        for requests in ([first], [first, second], [second, first]):
            batcher.step(requests)
        batcher.overlap.end_step(finish=True)
        return first.frames.tolist(), second.frames.tolist()

    def capture(work):
        work()
        return lambda: (replayed.append(work.args[1:]), work())

    expected, replayed = speak(load_runner(folder, Placement(), CACHE_BYTES)), []
    monkeypatch.setattr(TalkerRunner, "token_sizes", (2, 5, 8))
    monkeypatch.setattr(TalkerRunner, "sample_sizes", (3,))
    monkeypatch.setattr(graphs, "Capturer", lambda device: capture)
    monkeypatch.setattr(stack_runner, "has_triton", lambda device: True)
    monkeypatch.setattr(
        stack_runner,
        "Graphs",
        lambda work, sizes, _: graphs.Graphs(work, sizes, torch.device("cuda")),
    )
    runner = load_runner(folder, Placement(DEVICE, "float32"), CACHE_BYTES)
    runner._settings[0] = 1  # The plain sampler, which is otherwise never padded, needs a top-k.
    runner.warm_up()
    replayed.clear()
    assert speak(runner) == expected
    assert replayed == [(8, 3), (5, 3), (2, 2)]
