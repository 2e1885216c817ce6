"""An opening that is too short to set the voice follows a reference that is never played."""

import pytest
from stepping import begin, finish, narrate

from legato.models.higgs.generation import HiggsGeneration
from legato.models.seeds import draw_seed
from legato.text.unheard import SENTENCES

LONG = "This opening is quite long enough to show the model a voice."


@pytest.fixture
def model(endless, monkeypatch):
    monkeypatch.setattr(HiggsGeneration, "capped", False)  # this model never ends a segment
    endless._parts.unheard.clear()
    yield endless
    endless._parts.unheard.clear()


def voice_of(generation):
    return generation.prefill.tokens[: generation.prefill.shared].tolist()


def steps_of(model, generation):
    steps = 0
    while not generation.finished:
        model.step([generation])
        steps += 1
    return steps


@pytest.mark.parametrize("overlapped", [False, True])
def test_a_short_opening_and_all_after_it_follow_the_reference(model, monkeypatch, overlapped):
    monkeypatch.setattr(model.batcher.overlap, "enabled", overlapped)
    options = {"temperature": 0, "max_frames": 12}
    aloud = narrate(model, **options)
    finish(model, aloud(SENTENCES["de"]))
    expected = aloud("Ja.")

    say = narrate(model, language="de-AT", **options)
    assert finish(model, first := say("Ja.")) == finish(model, expected)
    assert voice_of(first) == voice_of(say(LONG)) == voice_of(expected) != []


def test_a_kept_reference_saves_its_steps_and_changes_no_frame(model):
    made, kept = (narrate(model, seed=3, max_frames=12) for _ in range(2))
    assert steps_of(model, first := made("Sure.")) == 2 * steps_of(model, second := kept("Sure."))
    assert first.codes.tolist() == second.codes.tolist()


def test_callers_share_the_reference_unless_they_give_a_seed(model):
    def said(drawn, **given):
        voice, options = model.description.voices[0], model.description.options
        options = options(max_frames=12, **given)
        prompt = model.description.prompter(voice, options).prompt("Sure.")
        generation = model.open(voice, options, drawn).begin(prompt)
        return finish(model, generation), voice_of(generation)

    one, other, seeded = said(drawn := draw_seed()), said(draw_seed()), said(1, seed=1)
    assert one[0] != other[0] and one[1] == other[1] != seeded[1]
    assert said(drawn, seed=drawn) == one


def test_a_long_opening_and_a_clone_need_none(model, clone):
    for generation in (begin(model, LONG, max_frames=5), begin(model, "Hi.", clone, max_frames=5)):
        assert steps_of(model, generation) == 5 + 7


def test_a_reference_that_runs_on_is_not_used(endless):
    generation = begin(endless, "Sure.", max_frames=5)
    assert len(finish(endless, generation)) == 5 + 10 and not voice_of(generation)
    endless._parts.unheard.clear()
