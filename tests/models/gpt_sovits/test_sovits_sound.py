"""From tokens to samples, against the reference's modules."""

from dataclasses import replace

import gpt_sovits_models as seeded
import gpt_sovits_pipeline as pipeline
import gpt_sovits_reference as reference
import numpy as np
import pytest
import torch
from gpt_sovits_models import error, run, with_tokens
from stepping import begin

from legato.errors import BadInputError
from legato.models.gpt_sovits import encoder
from legato.models.gpt_sovits.canvas import Branch
from legato.runtime.devices.transfers import Download
from legato.session.diagnostics.check import compare
from legato.session.messages import Recorded

TEXT, TOLERANCE = "Hello there, 你好。", 1e-4


def given(generation):
    """Its tokens and phones."""
    phones = generation.request.prompt.segment.phones
    return torch.tensor(generation.request.tokens), torch.tensor(phones)


@pytest.mark.parametrize(
    ("version", "tokens", "options"),
    [
        ("v2", 140, {}),  # two windows of the flow
        ("v2", 1, {}),
        ("v2Pro", 21, {"speed": 1.3}),
        ("v2ProPlus", 12, {"speed": 0.7, "noise_scale": 1.0}),
    ],
)
def test_the_v2_family_gives_the_references_samples(version, tokens, options, monkeypatch):
    monkeypatch.setattr(encoder, "_QUERIES", 100)
    model = seeded.model(version)
    generation = with_tokens(begin(model, TEXT, seed=3, **options), tokens)
    (frames,) = run(model, generation)
    style = torch.tensor(model.clips["voice"].features["style"])
    judge, noise = reference.synthesizer(seeded.folder(version)), pipeline.noise_of(3)
    expected = pipeline.v2_samples(judge, *given(generation), style, noise, **options)
    assert error(model.decoder.decode(frames), expected) < TOLERANCE


@pytest.fixture(scope="module")
def v5_mel():
    folder = seeded.folder("v5turbo")
    conditioner, dit = reference.conditioner(folder), reference.dit(folder)

    def mel(generation, voice, seed, steps, guidance, speed=1):
        style, own_mel = (torch.tensor(voice.features[name]) for name in ("style", "mel"))
        transcript = torch.tensor(generation.request.prompt.transcript.phones)
        own_features = conditioner(torch.tensor(voice.codes[:, 0]), transcript, style)
        features = conditioner(*given(generation), style, speed)
        example = pipeline.v5_example(own_features, own_mel)
        return pipeline.v5_mel(dit, example, features, pipeline.noise_of(seed), steps, guidance)

    return mel


def long_voice(voice):
    """Of more than the 500 frames that a prompt keeps."""
    features = {**voice.features, "mel": voice.features["mel"].repeat(2, axis=0)}
    return replace(voice, key="long", codes=voice.codes.repeat(2, axis=0), features=features)


@pytest.mark.parametrize("batched", [False, True])
def test_v5_gives_the_references_mel_whoever_shares_its_passes(v5_mel, batched):
    model = seeded.model("v5turbo", batched=batched)
    voice = model.clips["voice"]
    cases = [
        (voice, 20, {}),
        (voice, 7, {"steps": 3, "guidance": 1.3, "speed": 1.5}),
        (long_voice(voice), 130, {"steps": 1}),  # two canvases
    ]
    generations = [with_tokens(begin(model, TEXT, v, 5, **options), n) for v, n, options in cases]
    made = run(model, *generations)
    for frames, generation, (voice, _, options) in zip(made, generations, cases, strict=True):
        expected = v5_mel(generation, voice, 5, **{"steps": 4, "guidance": 0} | options)
        assert error((frames + 5) / 7, expected) < TOLERANCE


@pytest.mark.parametrize("version", ["v2", "v5turbo"])
def test_frames_that_are_slow_to_reach_the_host_come_in_order(version, monkeypatch):
    model = seeded.model(version, batched=True)
    quick, slow = (with_tokens(begin(model, TEXT, steps=1), 170) for _ in range(2))
    (expected,) = run(model, quick)
    with monkeypatch.context() as delayed:
        delayed.setattr(Download, "done", lambda self: False)
        steps = [model.step([slow]) for _ in range(100)]
    assert slow.awaited and not slow.frames
    assert all(step.ran == [slow] and not step.frames for step in steps)
    (frames,) = run(model, slow)
    assert len(slow.frames) == 2 and np.array_equal(frames, expected)


def test_v5dev_takes_32_guided_steps():
    model = seeded.model("v5dev")
    generation = with_tokens(begin(model, TEXT), 3)
    while not generation.canvas:
        model.step([generation])
    assert (generation.canvas.steps, len(generation.canvas.branches)) == (32, 2)


def test_v5s_vocoder_gives_the_references_samples():
    mel = torch.randn(30, 100, generator=torch.Generator().manual_seed(0))
    expected = reference.vocoder(seeded.folder("v5turbo"))(mel)
    assert error(seeded.model("v5turbo").decoder.decode(7 * mel.numpy() - 5), expected) < TOLERANCE


@pytest.mark.parametrize("version", ["v2", "v5turbo"])
def test_both_decoders_stream_the_very_bits_of_one_pass(version):
    model = seeded.model(version)
    frames = run(model, with_tokens(begin(model, TEXT), 25))
    assert [each.error for each in compare(model.decoder, [*map(Recorded, frames)], 0)] == [0, 0]


def test_a_cache_threshold_skips_late_blocks_for_its_own_request_alone(monkeypatch):
    model, guessed, guess = seeded.model("v5turbo", batched=True), [], Branch.guess

    def counted(branch, *rows):
        guessed.append((branch.canvas.threshold, branch.canvas.step))
        return guess(branch, *rows)

    monkeypatch.setattr(Branch, "guess", counted)
    options = [{"steps": 11, "guidance": 1, "cache_threshold": t} for t in (0, 1e-9, 1)]
    exact, strict, loose = run(model, *(with_tokens(begin(model, TEXT, **o), 4) for o in options))
    assert guessed[:2] == [(1, 8), (1, 8)] and {threshold for threshold, _ in guessed} == {1}
    assert error(strict, exact) < 1e-6 and 1e-4 < error(loose, exact) < 0.2


def test_v5_explains_a_transcript_with_nothing_to_say():
    model = seeded.model("v5turbo")
    generation = with_tokens(begin(model, TEXT, replace(model.clips["voice"], transcript="…")), 3)
    model.step([generation])
    assert isinstance(generation.error, BadInputError) and "words" in str(generation.error)
