"""Legato against piper-tts, which runs the same files on ONNX Runtime."""

import random
import shutil
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import pytest
from piper import PiperVoice, SynthesisConfig
from seeded_piper import HIGH, write_voice
from stepping import audible, begin, finish

from legato.models.piper.files import config_path, locate
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels import choice as kernels

CPU = Placement("cpu")
TEXT = "The old keeper of the lighthouse climbed the stairs, and lit the lamp."


@pytest.fixture(scope="module", autouse=True)
def no_spinning():
    """ONNX Runtime's idle threads would take the other test process's core."""

    def options(make=onnxruntime.SessionOptions):
        (made := make()).add_session_config_entry("session.intra_op.allow_spinning", "0")
        return made

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onnxruntime, "SessionOptions", options)
        yield


def generate(model, text, voice=0, seed=0, **options):
    generation = begin(model, text, model.description.voices[voice], seed, **options)
    finish(model, generation)
    return generation


def agreement(model, peer, text=TEXT, voice=0, **options):
    """Signal to error in decibels, with noise off and after one constant gain."""
    row = model.description.voices[voice].speaker
    generation = generate(model, text, voice, noise_scale=0, noise_w=0, **options)
    ours = model.decoder.decode(np.concatenate(generation.frames), speaker=row).astype(float)
    config = SynthesisConfig(row, peer.config.length_scale, 0, 0)
    (theirs,) = [chunk.audio_float_array for chunk in peer.synthesize(text, config)]
    assert ours.shape == theirs.shape
    error = theirs - ours * (ours @ theirs) / (ours @ ours)
    return 10 * np.log10(theirs.var() / np.mean(error**2))


@pytest.fixture(scope="module")
def default_peer(piper_model):
    return PiperVoice.load(locate(piper_model.description.name))


@pytest.mark.parametrize("name", ["en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"])
def test_published_voices_agree(name, piper_model, default_peer):
    model, peer = piper_model, default_peer
    if name != piper_model.description.name:
        model, peer = load_model(name, CPU), PiperVoice.load(locate(name))
    assert agreement(model, peer) >= 70
    assert agreement(model, peer, "Oh!") >= 70
    loud = generate(model, "Stop right there, you fool! What on earth are you doing?")
    peak = abs(audible(loud, model.decoder.decode(loud.frames[0]))).max()
    assert 0.3 < peak < 1


def test_text_that_is_not_normalised_reaches_espeak_as_typed(piper_model, default_peer):
    text = "Plan A is (mostly) fine — for now."
    assert agreement(piper_model, default_peer, text, normalize=False) >= 70


@pytest.fixture(scope="module")
def many_speakers(tmp_path_factory):
    path = tmp_path_factory.mktemp("voice") / "de_DE-seeded-low.onnx"
    return write_voice(path, speakers=["anna", "bernd", "carla"])


def test_every_speaker_of_another_language_agrees(many_speakers):
    model, peer = load_model(str(many_speakers), CPU), PiperVoice.load(many_speakers)
    assert [voice.id.partition(":")[2] for voice in model.description.voices] == [
        "",
        "anna",
        "bernd",
        "carla",
    ]
    assert (model.description.sample_rate, model.description.voices[0].language) == (16_000, "de")
    for voice in (1, 2, 3):
        assert agreement(model, peer, "Über 21 Brücken führt der Weg.", voice) >= 70


def test_a_newer_export_of_the_high_tier_agrees(tmp_path):
    path = write_voice(tmp_path / "voice.onnx", vocoder=HIGH, language="fr", opset=17)
    assert agreement(load_model(str(path), CPU), PiperVoice.load(path), "Où est la gare ?") >= 70


def test_plain_torch_agrees(many_speakers, monkeypatch):
    monkeypatch.setattr(kernels, "has_cpu_kernel", lambda: False)
    model = load_model(str(many_speakers), CPU)
    assert not model.decoder.backend.exact
    assert agreement(model, PiperVoice.load(many_speakers), "Guten Morgen.", voice=2) >= 70


def scramble(graph, shuffle):
    """Rename every inner value, and put the nodes in another order that can run."""
    names = {value.name: value.name for value in (*graph.input, *graph.output)} | {"": ""}
    for tensor in graph.initializer:
        tensor.name = names.setdefault(tensor.name, f"t{len(names)}")
    depth = {}
    for node in graph.node:
        node.name = ""
        for values in (node.input, node.output):
            values[:] = [names.setdefault(name, f"t{len(names)}") for name in values]
        level = (
            max((depth.get(name, 0) for name in node.input), default=0) + shuffle.random() + 0.01
        )
        depth |= dict.fromkeys(node.output, level)
    graph.node.sort(key=lambda node: depth[node.output[0]])


def test_weights_are_found_whatever_their_names_and_order(many_speakers, tmp_path):
    path, options = tmp_path / "other.onnx", onnxruntime.SessionOptions()
    # Folding constants first is what the simplifier does to newer published voices.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(many_speakers, options)
    exported = onnx.load(path)
    scramble(exported.graph, random.Random(0))
    onnx.save(exported, path)
    shutil.copy(config_path(many_speakers), config_path(path))
    peer = PiperVoice.load(many_speakers)
    assert agreement(load_model(str(path), CPU), peer, "Guten Morgen.", voice=3) >= 70


def test_noise_has_pipers_strength(piper_model):
    onnxruntime.set_seed(0)  # read when a session is made
    peer = PiperVoice.load(locate(piper_model.description.name))
    text, config = "A short one.", SynthesisConfig(noise_w_scale=1.2, normalize_audio=False)
    theirs = [len(next(peer.synthesize(text, config)).audio_float_array) / 256 for _ in range(30)]
    ours = [len(generate(piper_model, text, seed=n, noise_w=1.2).frames[0]) for n in range(100)]
    assert np.median(ours) == pytest.approx(np.median(theirs), rel=0.15)
    assert 0.5 < np.std(ours) / np.std(theirs) < 2


def test_word_times_are_pipers_phoneme_durations(piper_model):
    peer = PiperVoice.load(locate(piper_model.description.name), include_alignments=True)
    text = "Green frogs jump, slowly."
    (chunk,) = peer.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0), True)
    edges = np.cumsum([0, *(a.num_samples // 256 for a in chunk.phoneme_alignments)])
    gaps = [n for n, a in enumerate(chunk.phoneme_alignments) if a.phoneme in "^ ,."]
    expected = [(edges[a + 1], edges[b]) for a, b in pairwise(gaps) if b > a + 1]
    assert generate(piper_model, text, noise_w=0).word_frames == expected
