"""The whole GPU path, padding included: on a GPU if there is one, else in Triton's interpreter."""

import pytest
import torch
from stepping import begin
from triton_interpreter import DEVICE

from legato.models.registry import load_model
from legato.runtime.devices import graphs
from legato.runtime.devices.placement import Placement
from legato.runtime.transformer import attention, embeddings, sampler, stack, stack_runner

pytest.importorskip("triton")


def speak(model):
    """A prompt, then a row beside another prompt: the last rows of each take."""
    model.batcher.overlap.enabled = True
    first, second = (begin(model, text, temperature=0) for text in ("a", "b"))
    for generations in ([first], [first, second], [second, first]):
        model.step(generations)
    return model.runner._recent[[first.slot, second.slot]].tolist()


@pytest.mark.usefixtures("no_unheard_reference")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # padding rows hold anything
def test_padded_and_fused_passes_give_the_plain_codes(load, endless_folder, monkeypatch):
    expected = speak(load(endless_folder))
    if DEVICE == "cpu":
        for module in (attention, embeddings, stack_runner, sampler, stack):
            monkeypatch.setattr(module, "has_triton", lambda device: True)
        monkeypatch.setattr(graphs, "Capturer", lambda device: lambda work: work() or work)
        monkeypatch.setattr(stack_runner.StackRunner, "token_sizes", (3, 5))
        monkeypatch.setattr(
            stack_runner,
            "Graphs",
            lambda work, sizes, _: graphs.Graphs(work, sizes, torch.device("cuda")),
        )
    model = load_model(str(endless_folder), Placement(DEVICE, "float32"))
    assert speak(model) == expected
