"""Text that goes into the talker as it arrives."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from calls import first_audio, open_socket
from hypothesis import given
from hypothesis import strategies as st
from peers import hear, say, wait_for
from serving import running
from stepping import finish, frames_of
from texts import awkward_text

from legato.models.description import Intake

TEXT = "Thank you for calling, and we'll say more of this in the morning."
ENDS = [n for n, (a, b) in enumerate(itertools.pairwise(TEXT), 1) if a.isalpha() and b in " ,"]


class Typing:
    """The first segment of an utterance with ``eager``."""

    def __init__(self, model, voice=None, seed=7, **options):
        voice = voice or model.description.voices[0]
        options = model.description.options(**{"max_frames": 20} | options)
        self.model, self.generation = model, None
        self.prompter = model.description.prompter(voice, options)
        self.narrator = model.open(voice, options, seed)

    def give(self, end=None):
        if prompt := self.prompter.prompt_so_far(TEXT[:end], is_whole=end is None):
            if self.generation:
                self.narrator.extend(self.generation, prompt)
            else:
                self.generation = self.narrator.begin(prompt)
        return self.generation

    def run_dry(self):
        while self.generation and not (self.generation.awaits_text or self.generation.finished):
            self.model.step([self.generation])

    def type(self, between=lambda: None):
        for end in ENDS:
            self.give(end)
            self.run_dry()
            between()
        return finish(self.model, self.give())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("1.7B-CustomVoice", {"instructions": "Calm."}),
        ("1.7B-VoiceDesign", {"temperature": 0}),
        ("0.6B-Base", {"x_vector_only_mode": True}),
        ("0.6B-Base", {}),
        ("0.6B-CustomVoice", {"max_frames": 4}),
    ],
)
def test_typed_text_gives_the_frames_of_whole_text(models, clone, name, options):
    model, voice = models[name], replace(clone, codes=clone.codes[:18]) if "Base" in name else None
    whole, typing = Typing(model, voice, **options), Typing(model, voice, **options)
    early = []
    assert typing.type(lambda: early.append(typing.generation)) == finish(model, whole.give())
    assert any(early)
    assert not model.batcher.cache.running


def test_it_is_the_makers_streamed_prompt_but_cannot_end_before_its_text(models):
    model = models["1.7B-CustomVoice"]
    for seed in range(20):  # until one would end too soon
        streamed = Typing(model, seed=seed, non_streaming_mode=False)
        plain = finish(model, streamed.narrator.begin(prompt := streamed.prompter.prompt(TEXT)))
        if len(plain) < len(prompt.text):
            break
    eager = Typing(model, seed=seed).type()
    assert len(plain) < len(prompt.text) <= len(eager)
    assert eager[: len(plain)] == plain


def test_a_pause_gives_a_frame_for_each_token_and_may_lose_its_cache(models, monkeypatch):
    model = models["0.6B-CustomVoice"]
    monkeypatch.setattr(model.batcher.overlap, "enabled", True)
    typing, ends = Typing(model), iter(ENDS)

    def preempt():
        generation = typing.generation
        prompt = typing.prompter.prompt_so_far(TEXT[: next(ends)], is_whole=False)
        assert len(frames_of(generation)) == len(prompt.text)
        generation.lead = 5.0  # Frames now gather in blocks.
        if len(prompt.text) % 2:
            model.batcher.cache.preempt(generation)

    assert typing.type(preempt) == finish(model, Typing(model).give())


def test_a_retry_has_the_text_that_came_after_the_first_try_began(models):
    model = models["0.6B-CustomVoice"]
    typing, whole = Typing(model), Typing(model)
    typing.type()
    retries = typing.generation.again(), whole.give().again()
    assert finish(model, *retries) == frames_of(retries[1])


def test_a_clone_with_a_transcript_waits_until_text_covers_its_clip(models, clone):
    typing = Typing(models["0.6B-Base"], clone)
    assert typing.prompter.intake is Intake.MUCH
    assert typing.give(ENDS[0]) is None
    assert Typing(typing.model, clone, x_vector_only_mode=True).prompter.intake is Intake.LITTLE
    assert Typing(typing.model, clone, non_streaming_mode=True).prompter.intake is Intake.WHOLE


@pytest.mark.parametrize("text", ["❤️", "\u0301"])
def test_text_with_no_words_begins_no_segment(models, text):
    prompter = Typing(models["0.6B-CustomVoice"]).prompter
    assert prompter.prompt_so_far(text, is_whole=False) is None


@given(awkward_text, st.sampled_from(["a", "it's", "7", "好", "é"]), st.sampled_from(" ,.;:，、"))
def test_no_later_text_changes_the_ids_of_whole_words(models, text, word, mark):
    prompter = Typing(models["0.6B-CustomVoice"]).prompter
    begun = prompter.prompt_so_far(f"Hello {text}{word}", is_whole=False).text
    whole = prompter.prompt_so_far(f"Hello {text}{word}{mark}{text}", is_whole=True).text
    np.testing.assert_array_equal(whole[: len(begun)], begun)


def test_through_the_server_speech_starts_within_the_first_sentence(serve, models):
    cache = models["1.7B-CustomVoice"].batcher.cache
    with (
        serve("1.7B-CustomVoice") as service,
        running(service) as url,
        open_socket(url, "/v1/stream?eager=true&seed=7&max_frames=20") as native,
    ):
        say(native, TEXT)
        whole = hear(native).audio
        native.send(type="text", text=TEXT[:30])
        first = first_audio(native)
        say(native, TEXT[30:])
        assert first + hear(native).audio == whole

        native.send(type="text", text=TEXT[:30])
        first_audio(native)
        assert cache.running
        native.send(type="cancel")
        wait_for(lambda: not cache.running)
