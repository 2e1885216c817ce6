import random
from dataclasses import replace

import pytest
import torch
from stepping import begin, finish, frames_of

from legato.errors import GenerationError
from legato.models.higgs.generation import HiggsGeneration
from legato.runtime.devices.graphs import Graphs
from legato.runtime.transformer import cache_manager
from legato.runtime.transformer.batcher import Batcher
from legato.runtime.transformer.pages import PAGE, Pages

pytestmark = pytest.mark.usefixtures("no_unheard_reference")


@pytest.fixture(params=[False, True], ids=["in turn", "overlapped"])
def model(endless, request, monkeypatch):
    monkeypatch.setattr(endless, "batcher", Batcher(endless.runner))
    endless.batcher.overlap.enabled = request.param
    return endless


@pytest.fixture
def passes(model, monkeypatch):
    """The number of tokens in each pass."""
    sizes, launch = [], model.runner._launch

    def counting(graphs, places, prompts):
        sizes.append(len(places[0]))
        return launch(graphs, places, prompts)

    monkeypatch.setattr(model.runner, "_launch", counting)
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


def test_the_seed_alone_decides_the_samples(model, clone, alone):
    assert finish(model, crowd(model, clone)[0]) == alone[0]
    assert alone[0] != alone[4]


@pytest.mark.parametrize("pages", [100, 9], ids=["roomy", "cramped"])
def test_codes_are_the_same_in_a_changing_batch(model, clone, alone, monkeypatch, pages):
    monkeypatch.setattr(model.runner, "max_prefill", 50)
    monkeypatch.setattr(cache_manager, "IDLE_STEPS", 2)
    model.batcher.cache.pages = Pages(pages)
    generations, chance = crowd(model, clone), random.Random(0)
    while running := [generation for generation in generations if not generation.finished]:
        stranger = begin(model, "Cancelled.")
        chosen = chance.sample([*running, stranger], chance.randint(1, len(running) + 1))
        paused = {
            generation: generation.sampled for generation in running if generation not in chosen
        }
        for generation in running:
            generation.lead = chance.choice([0, 1, 9])
        model.step(chosen, chance.choice([None, 1, 2]))
        stranger.close()
        assert all(generation.sampled <= count for generation, count in paused.items())
    assert [frames_of(generation) for generation in generations] == alone


def test_pages_are_taken_as_a_segment_grows(model):
    pages = model.batcher.cache.pages
    generation, held = begin(model, "One.", max_frames=2000), []
    for _ in range(70):
        model.step([generation])
        held.append(pages.lent)
    in_first = PAGE - len(generation.prefill.tokens) + 1
    assert held == [1] * in_first + [2] * (70 - in_first)


def test_when_pages_run_out_the_least_urgent_gives_way_and_later_goes_on_unchanged(model, clone):
    def three():
        return [begin(model, "x" * 50, clone, seed=seed, max_frames=80) for seed in range(3)]

    expected = three()
    finish(model, *expected)
    model.batcher.cache.pages = Pages(13)
    generations = three()
    model.step(generations[:1])
    model.batcher.cache.pages.capacity = 8  # the voice's three, and too few for all to grow twice
    model.step(generations)
    assert all(generation.slot for generation in generations)
    displaced = False
    while not generations[0].finished:
        drawn = generations[0].sampled
        model.step(generations)
        assert generations[0].sampled == drawn + 1 or generations[0].finished
        displaced |= not generations[2].slot
    finish(model, *generations)
    assert displaced and list(map(frames_of, generations)) == list(map(frames_of, expected))


@pytest.mark.parametrize(("lead", "gives_way"), [(2.5, False), (9.0, True)])
def test_a_segment_far_ahead_of_its_listener_gives_way_to_one_in_need(model, lead, gives_way):
    model.batcher.cache.pages = Pages(3)
    ahead, needy = begin(model, "One."), begin(model, "Two.")
    model.step([ahead])
    ahead.lead, needy.lead = lead, 1.0
    assert model.step([needy, ahead]).ran == [needy if gives_way else ahead]


def test_more_than_a_thousand_segments_can_be_under_way(model, monkeypatch):
    monkeypatch.setattr(model.runner, "_graphs", [Graphs(lambda *_: None, [], None)])
    generations = [begin(model, "a") for _ in range(1100)]
    while waiting := [generation for generation in generations if not generation.slot]:
        assert model.step(waiting).ran
    assert len({generation.slot for generation in generations}) == 1100


def test_a_segment_waits_for_pages_and_gets_them_as_soon_as_they_are_closed(model, passes):
    model.batcher.cache.pages = Pages(3)
    first, second = begin(model, "One.", max_frames=100), begin(model, "Two.", max_frames=100)
    for _ in range(40):
        model.step([first, second])
    assert first.frames and not second.frames
    first.close()
    assert model.batcher.cache.pages.free == 2
    model.step([second])
    assert passes[-1] == len(second.prefill.tokens)


def test_a_stalled_segment_gives_up_its_pages_and_later_goes_on_unchanged(model, clone, alone):
    stalled, *_, waiting = crowd(model, clone)
    model.batcher.cache.pages = Pages(2)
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
        assert model.runner.max_prefill < passes[-1] <= model.runner.max_prefill + 3


def test_a_full_pass_serves_the_most_urgent_and_pauses_the_rest(model, clone, alone, monkeypatch):
    generations = crowd(model, clone)
    while waiting := [generation for generation in generations if not generation.frames]:
        model.step(waiting)
    monkeypatch.setattr(model.runner, "max_tokens", 2)
    before = [generation.sampled for generation in generations]
    model.step(generations)
    assert [generation.sampled - n for generation, n in zip(generations, before, strict=True)] == [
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
    assert [model.step(generations)[:3] for _ in range(8)] == [(generations, 0, False)] * 7 + [
        (generations, 3, False)
    ]
    assert model.step(generations, 2)[:3] == (generations[:2], 2, True)
    assert [generation.sampled for generation in generations] == [9, 9, 8]


def test_a_segment_that_waits_its_turn_keeps_its_pages_and_one_without_takes_no_place(model):
    model.batcher.cache.pages = Pages(5)
    waiting, first, second = (begin(model, "One.", max_frames=100) for _ in range(3))
    model.step([first, second])
    for _ in range(cache_manager.IDLE_STEPS + 5):
        assert model.step([waiting, first, second], 1).full
    assert [generation.sampled for generation in (waiting, first, second)] == [
        0,
        cache_manager.IDLE_STEPS + 6,
        1,
    ]
    assert second.slot
    assert model.step([waiting, first, second]).full


def test_a_segment_that_waits_for_prompt_room_keeps_less_urgent_ones_out(model):
    ahead = begin(model, "Hello.")
    model.step([ahead])
    model.step([*(begin(model, "Long. " * 80) for _ in range(2)), ahead], 2)
    assert ahead.sampled == 1


def test_a_voice_is_run_once_for_all_its_requests(model, clone, passes):
    lengths = []
    for voice in (clone, clone, replace(clone, key="changed", codes=clone.codes[::-1])):
        passes.clear()
        finish(model, begin(model, "Hi.", voice, max_frames=1))
        lengths.append(passes[0])
    assert lengths == [lengths[0], len("Hi.") + 2, lengths[0]]


def test_an_utterance_reuses_its_own_voice_and_frees_it_at_the_end(model, passes, monkeypatch):
    monkeypatch.setattr(HiggsGeneration, "capped", False)  # this model never ends a segment
    voice, options = model.description.voices[0], model.description.options(max_frames=10)
    narrator, prompter = model.open(voice, options, 0), model.description.prompter(voice, options)
    lengths = []
    for text in ("A first sentence that is long enough to fill a page.", "Two.", "Six."):
        passes.clear()
        finish(model, narrator.begin(prompter.prompt(text)))
        lengths.append(passes[0])
    assert lengths[1] > 64 and lengths[2] == len("Six.") + 2
    narrator.close()
    assert model.batcher.cache.pages.free == model.batcher.cache.pages.capacity


def test_a_pass_that_raises_changes_no_codes(model, clone, alone, monkeypatch):
    generations = crowd(model, clone)
    for _ in range(12):
        model.step(generations)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(model.runner, "sample", lambda *_: 1 / 0)
        model.step(generations)
    finish(model, *generations)
    assert [frames_of(generation) for generation in generations] == alone


def test_logits_that_are_not_numbers_fail_one_segment_alone(model, clone, alone):
    broken, healthy = begin(model, "Z"), crowd(model, clone)[0]
    embedding = model.runner.network.embeddings.table[broken.prefill.tokens[2, 0]]
    saved = embedding.clone()
    embedding.fill_(torch.nan)
    try:
        assert finish(model, healthy, broken) == alone[0]
    finally:
        embedding.copy_(saved)
    assert isinstance(broken.error, GenerationError) and not broken.frames
    assert finish(model, crowd(model, clone)[0]) == alone[0], "its pages harm no later holder"
