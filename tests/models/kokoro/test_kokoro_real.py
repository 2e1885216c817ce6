"""The real weights, judged by ONNX Runtime, the ``kokoro`` package and Whisper."""

from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import pytest
from kokoro_reference import compare, decibels, reference_model, take_apart
from stepping import audible, begin, finish

from legato.models.kokoro.export import Export
from legato.models.kokoro.source import HOP, SAMPLE_RATE
from legato.models.kokoro.voices import PUBLISHED
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels.cpu.records import choose_isa


@pytest.fixture(scope="module")
def model(real_folder):
    return load_model(str(real_folder), Placement("cpu"))


def say(model, text, voice="af_heart"):
    """The samples that are heard, those that were made, and each word's frames."""
    generation = begin(model, text, next(v for v in model.description.voices if v.id == voice))
    finish(model, generation)
    made = model.decoder.decode(generation.frames[0])
    return audible(generation, made), made, generation.word_frames


def levels(samples):
    """Each frame's, in decibels below the loudest."""
    power = np.square(samples.reshape(-1, HOP)).mean(axis=1) + 1e-14
    return 10 * np.log10(power / power.max())


def test_it_offers_the_voices_that_it_can_read_for(model):
    assert [voice.id for voice in model.description.voices] == list(PUBLISHED)
    languages = {voice.language for voice in model.description.voices}
    assert languages == {"en-US", "en-GB", "es", "fr-FR", "hi", "it", "pt-BR"}


def test_the_loader_agrees_with_onnx_runtime(model, real_folder):
    ours = take_apart(model, "No.")
    export = onnx.load(real_folder / "onnx" / "model.onnx")
    for curve in "F0", "N":
        export.graph.output.add(name=f"/encoder/{curve}_proj/Conv_output_0")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(export.SerializeToString(), options)
    given = {"input_ids": [ours.ids], "style": ours.style[None], "speed": np.ones(1, np.float32)}
    samples, pitch, energy = (output.ravel() for output in session.run(None, given))
    assert decibels(ours.pitch, pitch) > 100
    assert decibels(ours.energy, energy) > 100
    # The export leaves out the division by the windows' overlap. It has no noise either, which
    # moves its level by half a decibel.
    assert len(samples) == len(ours.samples)
    assert abs(20 * np.log10(samples.std() / 1.5 / ours.samples.std())) < 1


@pytest.mark.skipif(not find_spec("kokoro"), reason="the package needs Python 3.12 or earlier")
def test_the_sound_is_the_kokoro_packages(model, real_folder):
    reference = reference_model(Export(real_folder / "onnx" / "model.onnx"))
    found = compare(model, reference, "Oh, no!", speed=1.2)
    assert min(found.text, found.pitch, found.energy) > 100
    assert found.samples > (55 if choose_isa().has_integers else 85)
    # The package keeps the harmonics' phases in float32, where Legato's are exact.
    assert found.source > 50


def test_an_opening_i_is_heard(model, whisper):
    clips = [say(model, "I agree.", "am_michael")[0], say(model, "I know.", "bf_emma")[0]]
    joined = np.concatenate([clips[0], np.zeros(SAMPLE_RATE // 3), clips[1]])
    assert whisper.error_rate(joined, SAMPLE_RATE, "I agree. I know.") == 0


def test_only_silence_is_trimmed_and_words_are_where_their_sound_is(model):
    heard, made, words = say(model, "First, wait... then go.")
    assert len(made) - len(heard) > 0.5 * SAMPLE_RATE
    assert np.square(heard).sum() == pytest.approx(np.square(made).sum(), rel=1e-5)
    level = levels(heard)
    loud = np.flatnonzero(level > -35)
    assert loud[0] <= 3 and 3 <= len(level) - 1 - loud[-1] <= 8
    assert abs(words[0][0] - loud[0]) <= 2 and abs(words[-1][1] - loud[-1]) <= 3
    inside = np.zeros(len(level), bool)
    for first, stop in words:
        inside[first:stop] = True
        assert np.median(level[first:stop]) > -25
    assert all(before[1] <= after[0] for before, after in pairwise(words))
    assert inside[level > -15].mean() > 0.9
    assert (level < -45).any() and inside[level < -45].mean() < 0.25


def test_phonemes_are_where_their_sound_is(model):
    generation = begin(model, "She sees ashes.", phonemes=True)
    finish(model, generation)
    heard = audible(generation, model.decoder.decode(generation.frames[0]))
    spans = [span for word in generation.word_frames for span in pairwise(word)]
    assert len(spans) == len("ʃi siz æʃɪz".replace(" ", "")) and all(a < b for a, b in spans)
    # A hiss crosses zero far more often than a vowel does.
    crossings = [np.diff(np.signbit(heard[a * HOP : b * HOP])).mean() for a, b in spans]
    assert min(crossings[n] for n in (0, 2, 6)) > max(crossings[n] for n in (1, 3, 5))


def test_a_code_is_slow_enough_to_write_down(model):
    voice, options = model.description.voices[0], model.description.options()
    dictate = model.description.prompter(voice, options).dictate
    generation = begin(model, " ".join(dictate(["A", "BK-one", "two", "X."])))
    finish(model, generation)
    starts = [word[0] * HOP / SAMPLE_RATE for word in generation.word_frames]
    assert min(np.diff(starts) / [1, 3, 1]) > 0.35
