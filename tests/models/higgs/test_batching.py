import random
from dataclasses import replace

import pytest
import torch
from stepping import begin, finish, frames_of

from legato.errors import GenerationError
from legato.models.higgs import batcher
from legato.models.higgs.batcher import Batcher
from legato.models.higgs.generation import HiggsGeneration
from legato.models.transformer.pages import Pages


@pytest.fixture(params=[False, True], ids=["in turn", "pipelined"])
def model(endless, request, monkeypatch):
    monkeypatch.setattr(endless, "batcher", Batcher(endless.runner))
    endless.batcher.pipelined = request.param
    return endless


@pytest.fixture
def passes(model, monkeypatch):
    """The number of tokens in each pass."""
    sizes, launch = [], model.runner.launch

    def counting(stack, plan):
        sizes.append(len(plan.places) // 2)
        return launch(stack, plan)

    monkeypatch.setattr(model.runner, "launch", counting)
    return sizes


def crowd(model, clone):
    return [
        begin(model, "Hello.", seed=1, max_frames=30),
        begin(model, "A longer one. " * 30, seed=2, max_frames=12, temperature=1.5, top_k=0),
        begin(model, "Cloned.", clone, seed=3, max_frames=20, top_p=1),
        begin(model, "Cloned too.", clone, max_frames=15, temperature=0),
        begin(model, "Hello.", seed=4, max_frames=30),
    ]


@pytest.fixture(scope="module")
def alone(endless, clone):
    return [finish(endless, generation) for generation in crowd(endless, clone)]


def test_the_seed_alone_decides_the_draws(model, clone, alone):
    assert finish(model, crowd(model, clone)[0]) == alone[0]
    assert alone[0] != alone[4]


@pytest.mark.parametrize("pages", [100, 9], ids=["roomy", "cramped"])
def test_codes_are_the_same_in_a_changing_batch(model, clone, alone, monkeypatch, pages):
    monkeypatch.setattr(batcher, "PROMPT_TOKENS", 50)
    monkeypatch.setattr(batcher, "IDLE_STEPS", 2)
    model.batcher.pages = Pages(pages)
    generations, chance = crowd(model, clone), random.Random(0)
    while running := [generation for generation in generations if not generation.finished]:
        stranger = begin(model, "Cancelled.")
        chosen = chance.sample([*running, stranger], chance.randint(1, len(running) + 1))
        paused = {
            generation: len(generation.frames) for generation in running if generation not in chosen
        }
        model.step(chosen, chance.choice([None, 1, 2]))
        stranger.close()
        assert all(len(generation.frames) == count for generation, count in paused.items())
    assert [frames_of(generation) for generation in generations] == alone


def test_a_segment_waits_for_pages_and_gets_them_as_soon_as_they_are_closed(model, passes):
    model.batcher.pages = Pages(3)
    first, second = begin(model, "One.", max_frames=100), begin(model, "Two.", max_frames=100)
    for _ in range(40):
        model.step([first, second])
    assert first.frames and not second.frames
    first.close()
    assert model.batcher.pages.free == 2
    model.step([second])
    assert passes[-1] == len(second.prefill.tokens)


def test_a_stalled_segment_gives_up_its_pages_and_later_goes_on_unchanged(model, clone, alone):
    stalled, *_, waiting = crowd(model, clone)
    model.batcher.pages = Pages(2)
    for _ in range(15):
        model.step([stalled])
    assert finish(model, waiting) == alone[4]
    assert finish(model, stalled) == alone[0]


def test_a_long_prompt_is_chunked_and_never_holds_up_a_playing_segment(model, passes):
    playing = begin(model, "Hello.")
    for _ in range(10):
        model.step([playing])
    newcomers = [begin(model, "Long. " * 80) for _ in range(3)]
    for _ in range(3):
        before = len(playing.frames)
        model.step([*newcomers, playing])
        assert len(playing.frames) == before + 1
        assert batcher.PROMPT_TOKENS < passes[-1] <= batcher.PROMPT_TOKENS + 3


def test_a_full_pass_serves_the_most_urgent_and_pauses_the_rest(model, clone, alone, monkeypatch):
    generations = crowd(model, clone)
    while waiting := [generation for generation in generations if not generation.frames]:
        model.step(waiting)
    monkeypatch.setattr(batcher, "PASS_TOKENS", 2)
    before = [generation.drawn for generation in generations]
    model.step(generations)
    assert [generation.drawn - n for generation, n in zip(generations, before, strict=True)] == [
        1,
        1,
        0,
        0,
        0,
    ]
    finish(model, *generations)
    assert [frames_of(generation) for generation in generations] == alone


def test_a_step_serves_no_more_than_it_is_told_and_says_what_it_did(model):
    generations = [begin(model, "Hello.", seed=seed) for seed in range(3)]
    # No frame is complete before the eighth row.
    assert [model.step(generations) for _ in range(8)] == [(generations, 0, False)] * 7 + [
        (generations, 3, False)
    ]
    assert model.step(generations, 2) == (generations[:2], 2, True)
    assert [generation.drawn for generation in generations] == [9, 9, 8]


def test_a_segment_that_waits_its_turn_keeps_its_pages_and_one_without_takes_no_place(model):
    model.batcher.pages = Pages(5)
    unseated, first, second = (begin(model, "One.", max_frames=100) for _ in range(3))
    model.step([first, second])
    for _ in range(batcher.IDLE_STEPS + 5):
        assert model.step([unseated, first, second], 1).full
    assert [generation.drawn for generation in (unseated, first, second)] == [
        0,
        batcher.IDLE_STEPS + 6,
        1,
    ]
    assert second.slot
    assert model.step([unseated, first, second]).full


def test_a_segment_that_waits_for_prompt_room_keeps_less_urgent_ones_out(model):
    ahead = begin(model, "Hello.")
    model.step([ahead])
    model.step([*(begin(model, "Long. " * 80) for _ in range(2)), ahead], 2)
    assert ahead.drawn == 1


def test_a_voice_is_run_once_for_all_its_requests(model, clone, passes):
    lengths = []
    for voice in (clone, clone, replace(clone, key="changed")):
        passes.clear()
        finish(model, begin(model, "Hi.", voice, max_frames=1))
        lengths.append(passes[0])
    assert lengths == [lengths[0], lengths[0] - 128, lengths[0]]


def test_an_utterance_reuses_its_own_voice_and_frees_it_at_the_end(model, passes, monkeypatch):
    monkeypatch.setattr(HiggsGeneration, "capped", False)  # this model never ends a segment
    voice, options = model.description.voices[0], model.description.options(max_frames=10)
    narrator, prompter = model.open(voice, options, 0), model.description.prompter(voice, options)
    lengths = []
    for text in ("A first sentence that is long enough to fill a page.", "Two.", "Six."):
        passes.clear()
        finish(model, narrator.begin(prompter.prompt(text)))
        lengths.append(passes[0])
    assert lengths[2] == lengths[1] - 64
    narrator.close()
    assert model.batcher.pages.free == model.batcher.pages.capacity


def test_a_pass_that_raises_changes_no_codes(model, clone, alone, monkeypatch):
    generations = crowd(model, clone)
    for _ in range(12):
        model.step(generations)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(model.runner, "_draw", lambda *_: 1 / 0)
        model.step(generations)
    finish(model, *generations)
    assert [frames_of(generation) for generation in generations] == alone


def test_logits_that_are_not_numbers_fail_one_segment_alone(model, clone, alone):
    broken, healthy = begin(model, "Z"), crowd(model, clone)[0]
    embedding = model.runner.network.embeddings[broken.prefill.tokens[2, 0]]
    saved = embedding.clone()
    embedding.fill_(torch.nan)
    try:
        assert finish(model, healthy, broken) == alone[0]
    finally:
        embedding.copy_(saved)
    assert isinstance(broken.error, GenerationError) and not broken.frames
    assert finish(model, crowd(model, clone)[0]) == alone[0], "its pages harm no later holder"
