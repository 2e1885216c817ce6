"""No text makes one step long. Work is counted, not timed."""

import random

import pytest
from stepping import begin

from legato.models.piper import encoder
from legato.text import alignment


@pytest.fixture
def encoded(monkeypatch):
    """How many ids went through each encoder layer that has run."""
    counts, run = [], encoder._Layer.__call__
    monkeypatch.setattr(
        encoder._Layer, "__call__", lambda layer, x: counts.append(len(x)) or run(layer, x)
    )
    return counts


def test_an_ordinary_sentence_takes_one_step(piper_model):
    generation = begin(piper_model, "The old keeper climbed the stairs and lit the lamp.")
    piper_model.step([generation])
    assert generation.finished


@pytest.mark.parametrize("text", ["√" * 290 + "2", "7" * 300], ids=["roots", "digits"])
def test_dear_text_is_begun_in_short_steps(piper_model, encoded, text):
    generation = begin(piper_model, text, speed=0.25)
    for _ in range(50):
        encoded.clear()
        made = piper_model.step([generation]).frames
        assert sum(encoded) <= 1500 and made <= 4096
        if made:
            break
    assert generation.frames and not generation.finished


def test_a_segment_too_long_to_time_is_spoken_part_by_part(piper_model, encoded):
    description = piper_model.description
    voice, options = description.voices[0], description.options(speed=4)
    prompt = description.prompter(voice, options).prompt("7" * 300)
    assert prompt.words is None and len(prompt.parts) > 4
    short = type(prompt)(prompt.number, tuple(part[:50] for part in prompt.parts), None)
    generation = piper_model.open(voice, options, seed=0).begin(short)
    piper_model.step([generation])
    assert 0 < len(generation.frames) < len(short.parts)
    while not generation.finished:
        piper_model.step([generation])
    assert len(generation.frames) == len(short.parts)


def test_alignment_is_linear(monkeypatch):
    compared, unlikeness = [], alignment._unlikeness

    def work(count):
        compared.clear()
        words = random.Random(0).choices(["ɐ", "ðə", "skwˈɛɹ ɹˈuːt"], k=count)
        said = [word.replace("ə", "ɪɪɪ") for word in words]
        sentence = " ".join(said)
        spans = alignment.align(list(sentence), words)
        assert [sentence[a:b] for a, b in spans] == said
        return len(compared)

    monkeypatch.setattr(
        alignment, "_unlikeness", lambda *runs: compared.append(runs) or unlikeness(*runs)
    )
    assert work(2000) < 12 * work(200)
