"""The talker's step: its sampling rules, and the same codes however it is batched."""

import random

import numpy as np
import pytest
import torch
from seeded_qwen import CODES, END, SMALL_WIDE, write_qwen
from talking import GREEDY, Talk, load_runner, talk

from legato.models.qwen3_tts.request import Sign
from legato.models.qwen3_tts.sampling import Sampling
from legato.runtime.devices.placement import Placement
from legato.runtime.transformer.batcher import Batcher

CACHE_BYTES = 1 << 20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_qwen(tmp_path_factory.mktemp("talker"), SMALL_WIDE)


@pytest.fixture
def runner(folder):
    return load_runner(folder, Placement(), CACHE_BYTES, silent_codes=[5, 6])


def favour(runner, monkeypatch, logits):
    """Make the talker's head give these logits by class, and -20 for the rest."""
    linear, fixed = runner.network.stack.ops.linear, torch.full((len(runner.network.head),), -20.0)
    fixed[[*logits]] = torch.tensor([*logits.values()], dtype=torch.float32)

    def favoured(x, weight, bias=None):
        return fixed.repeat(len(x), 1) if weight is runner.network.head else linear(x, weight, bias)

    monkeypatch.setattr(runner.network.stack.ops, "linear", favoured)


@pytest.mark.parametrize("precision", [("float32", None), ("bfloat16", None), (None, "int8")])
def test_a_seed_gives_the_same_codes_in_any_crowd_chunking_and_preemption(folder, precision):
    runner, chance = (
        load_runner(folder, Placement("cpu", *precision), CACHE_BYTES),
        random.Random(0),
    )
    # A strong penalty, so that it shows if a preempted request forgets what it has said.
    samplings = Sampling(repetition_penalty=9, top_k=2), Sampling(subtalker_top_p=0.7), GREEDY

    def start():
        return [Talk(runner, n, 5 + 9 * n, 5, each) for n, each in enumerate(samplings)]

    expected, requests = [talk(runner, request) for request in start()], start()
    batcher, preempted = Batcher(runner), 0
    batcher.overlap.enabled = True
    while running := [request for request in requests if request.limit]:
        runner.max_prefill = chance.randint(3, 20)
        batcher.step(chance.sample(running, len(running)))
        if (victim := chance.choice(running)).received and victim.slot and chance.random() < 0.4:
            batcher.cache.preempt(victim)
            preempted += 1
    assert preempted
    for request, frames in zip(requests, expected, strict=True):
        assert frames.shape == (5, 16) and np.array_equal(request.frames, frames)


def test_markers_are_never_chosen_nor_the_end_before_the_least_frames(runner, monkeypatch):
    favour(runner, monkeypatch, {CODES: 30, END + 1: 30, END: 20, 9: 10})
    for least in (2, 4):
        request = Talk(runner, 0, sampling=GREEDY, least_frames=least)
        assert talk(runner, request)[:, 0].tolist() == [9] * least
        assert request.sign == Sign.END


def test_silence_is_banned_in_the_loud_frames_alone(runner, monkeypatch):
    favour(runner, monkeypatch, {5: 30, 6: 20, 9: 10})
    request = Talk(runner, 0, frames=4, sampling=GREEDY, loud_frames=2)
    assert talk(runner, request)[:, 0].tolist() == [9, 9, 5, 5]


@pytest.mark.parametrize("logits", [{1: 10, 2: 9.8, 3: 9.0}, {1: -10, 2: -10.2, 3: -11.0}])
def test_a_first_code_is_penalised_once_even_after_a_preemption(runner, monkeypatch, logits):
    favour(runner, monkeypatch, logits)
    request, batcher = Talk(runner, 0, frames=4, sampling=GREEDY), Batcher(runner)
    batcher.step([request])
    batcher.cache.preempt(request)
    assert talk(runner, request)[:, 0].tolist() == [1, 2, 1, 1]


def test_text_may_be_added_until_its_frame_is_launched(runner):
    whole = talk(runner, Talk(runner, 0, frames=4, text=[7, 8, 9]))
    request, batcher = Talk(runner, 0, frames=4, text=[]), Batcher(runner)
    for token in (7, 8, 9, 10):
        batcher.step([request])
        request.text.append(token)
    assert np.array_equal(request.frames, whole)
    other = talk(runner, Talk(runner, 0, frames=4, text=[7, 8]))
    assert np.array_equal(other[:3], whole[:3]) and not np.array_equal(other[3], whole[3])


def test_each_codebook_has_noise_of_its_own(runner):
    hot = Sampling(subtalker_temperature=1e4, subtalker_top_k=CODES)
    later_codes = talk(runner, Talk(runner, 0, frames=3, sampling=hot))[:, 1:]
    assert len(np.unique(later_codes)) > 40


def test_a_state_that_is_not_a_number_fails_its_own_request_alone(runner):
    expected = talk(runner, Talk(runner, 0, frames=2))
    broken = Talk(runner, 1, vector=np.full(48, np.nan, np.float32))
    assert np.array_equal(talk(runner, Talk(runner, 0, frames=2), broken), expected)
    assert broken.sign == Sign.FAILED
