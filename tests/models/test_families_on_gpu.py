"""Each family speaks twice on a card, and must give the same bits.

First each segment is alone, its passes are plain launches, and the host waits after every step.
Then they share graph replays and a cache that runs out, the host runs ahead, and the streams are
held back at random.
"""

import random

import gpt_sovits_models
import numpy as np
import pytest
import seeded_qwen
import torch
from seeded_higgs import SMALL, write_v2, write_v3
from seeded_omnivoice import write_omnivoice
from stalling import stall
from stepping import begin

from legato.models.description import Reference
from legato.models.gpt_sovits.prompt import Mandarin, Phrase, SovitsPrompt
from legato.models.registry import load_model
from legato.runtime.devices import graphs
from legato.runtime.devices.choice import has_fp8
from legato.runtime.devices.placement import Placement
from legato.runtime.transformer import cache
from legato.runtime.transformer.pages import Pages

pytestmark = pytest.mark.gpu

TEXTS = "Hello.", "A longer one. " * 40, "And a third.", "Four."
# Wide enough that the products are tiled in several ways.
SIZES = SMALL | {"hidden_size": 768, "intermediate_size": 2048, "head_dim": 128}


@pytest.fixture(params=["float32", "16 bits", "int8", "fp8"])
def precision(request):
    """A type, or ``None`` for the family's own, and a quantization."""
    if request.param == "fp8" and not has_fp8(torch.device("cuda")):
        pytest.skip("this card has no fp8")
    return {"float32": ("float32", None), "16 bits": (None, None)}.get(
        request.param, (None, request.param)
    )


def both_ways(load, start, monkeypatch):
    """Each way's generations, once they have ended. A newcomer joins every third step."""

    def speak(model, between, most=None):
        generations, preempted = start(model), 0
        for step in range(4000):
            if not (running := [each for each in generations if not each.finished]):
                return generations, preempted
            held = set(model.batcher.cache.running) if hasattr(model, "batcher") else set()
            between(model)
            model.step(running[: most or 1 + step // 3])
            preempted += sum(each.limit > 0 and not each.slot for each in held)
            assert not any(each.error for each in generations)
        raise AssertionError("the generations made no progress")

    def hold_back(model):
        with torch.cuda.stream(chance.choice([None, getattr(model, "_stream", None)])):
            stall(chance.choice([0.01, 1, 10]))

    with monkeypatch.context() as patch:
        patch.setattr(graphs, "Capturer", lambda device: lambda work: work() or work)
        expected, _ = speak(load(), lambda _: torch.cuda.synchronize(), most=1)
    model, chance = load(), random.Random(0)
    model.warm_up()
    found, preempted = speak(model, hold_back)
    assert preempted or not hasattr(model, "batcher"), "the cache must be small enough to run out"
    return zip(found, expected, strict=True)


def frames(generation):
    return np.concatenate(generation.frames)


@pytest.mark.parametrize("write", [write_v3, write_v2])
def test_higgs(write, precision, tmp_path, monkeypatch):
    write(tmp_path, SIZES)
    monkeypatch.setattr(cache, "MOST_TOKENS", 4096)
    codes = np.random.default_rng(0).integers(1024, size=(120, 8))
    voices = [None, None, *[Reference("clone", codes, "A voice.", 0.1)] * 2]

    def start(model):
        model.batcher.cache.pages = Pages(18)
        cases = enumerate(zip(TEXTS, voices, strict=True))
        return [begin(model, *case, seed=seed, max_frames=200) for seed, case in cases]

    def load():
        return load_model(str(tmp_path), Placement("cuda", *precision))

    for found, expected in both_ways(load, start, monkeypatch):
        assert np.array_equal(frames(found), frames(expected))


def test_qwen3_tts(precision, tmp_path, monkeypatch):
    small, wide = seeded_qwen.SMALL_WIDE, {"intermediate_size": 2048, "head_dim": 128}
    talker = small["talker"] | wide | {"hidden_size": 768}
    predictor = small["predictor"] | wide | {"hidden_size": 512, "num_hidden_layers": 2}
    seeded_qwen.write_qwen(
        tmp_path, small | {"talker": talker, "predictor": predictor}, kind="base"
    )
    monkeypatch.setattr(cache, "MOST_TOKENS", 4096)
    chance = np.random.default_rng(0)
    vectors = dict.fromkeys(("speaker", "speaker_alone"), chance.normal(size=768).astype("f4"))
    codes, transcripts = chance.integers(2048, size=(120, 16)), [None] * 2 + ["A voice. " * 5] * 2
    voices = [Reference("clone", codes, each, 0.1, vectors) for each in transcripts]

    def start(model):
        model.batcher.cache.pages = Pages(14)
        cases = enumerate(zip(TEXTS, voices, strict=True))
        return [begin(model, *case, seed=seed, max_frames=200) for seed, case in cases]

    def load():
        return load_model(str(tmp_path), Placement("cuda", *precision))

    for found, expected in both_ways(load, start, monkeypatch):
        assert np.array_equal(frames(found), frames(expected))


def test_omnivoice(precision, tmp_path, monkeypatch):
    write_omnivoice(tmp_path, TEXTS)
    voice = Reference("clone", np.random.default_rng(0).integers(1024, size=(50, 8)), "Four.", 0.1)

    def start(model):
        return [begin(model, text[:60], voice, seed, steps=8) for seed, text in enumerate(TEXTS)]

    def load():
        return load_model(str(tmp_path), Placement("cuda", *precision))

    for found, expected in both_ways(load, start, monkeypatch):
        assert np.array_equal(frames(found), frames(expected))


@pytest.mark.parametrize("version", ["v2Pro", "v5turbo"])
def test_gpt_sovits(version, precision, monkeypatch):
    folder = gpt_sovits_models.folder(version, ending=-20)
    mandarin = Mandarin(2, np.array([101, 300, 301, 102]), np.array([2, 2]))

    def start(model):
        model.batcher.cache.pages = Pages(13)
        options, generations = model.description.options(max_frames=200), []
        for seed in range(4):
            phrases = Phrase(np.arange(8 + 5 * seed), (mandarin,)), Phrase(np.arange(20, 30))
            narrator = model.open(model.clips["voice"], options, seed)
            generations.append(narrator.begin(SovitsPrompt(0, *phrases)))
        return generations

    def load():
        kinds = dict(zip(["dtype", "quantization"], precision, strict=True))
        return gpt_sovits_models.load(folder, batched=True, device="cuda", **kinds)

    for found, expected in both_ways(load, start, monkeypatch):
        assert found.request.tokens == expected.request.tokens
        assert np.array_equal(frames(found), frames(expected))
