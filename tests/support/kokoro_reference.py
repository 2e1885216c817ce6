"""The ``kokoro`` package's own model, as an outside judge, with the weights of an export."""

import importlib.util
import io
import sys
import warnings
from importlib.machinery import PathFinder
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from seeded_codec import import_torchaudio
from stepping import finish

from legato.models.description import ModelOptions
from legato.models.kokoro.source import BINS, HOP, MARGINS
from legato.runtime.kernels.choice import choose_runner, choose_whole_kernels

# hexgrad/Kokoro-82M's config.json, less its vocabulary.
CONFIG = {
    "istftnet": {
        "upsample_kernel_sizes": [20, 12],
        "upsample_rates": [10, 6],
        "gen_istft_hop_size": 5,
        "gen_istft_n_fft": 20,
        "resblock_dilation_sizes": [[1, 3, 5]] * 3,
        "resblock_kernel_sizes": [3, 7, 11],
        "upsample_initial_channel": 512,
    },
    "plbert": {
        "hidden_size": 768,
        "num_attention_heads": 12,
        "intermediate_size": 2048,
        "max_position_embeddings": 512,
        "num_hidden_layers": 12,
    },
    "dropout": 0.2,
    "hidden_dim": 512,
    "max_dur": 50,
    "n_layer": 3,
    "n_mels": 80,
    "n_token": 178,
    "style_dim": 128,
    "text_encoder_kernel_size": 5,
    "vocab": {},
}


def reference_model(export, *, fold=True):
    """Without ``fold`` it keeps its weight norm, as its users run it."""
    import_torchaudio()
    # The package's ``__init__`` would import misaki's front end, and so spaCy.
    sys.modules["kokoro"] = importlib.util.module_from_spec(PathFinder.find_spec("kokoro"))
    from kokoro.model import KModel

    nothing = io.BytesIO()
    torch.save({}, nothing)
    nothing.seek(0)
    with warnings.catch_warnings(action="ignore"), torch.device("meta"):
        model = KModel("hexgrad/Kokoro-82M", CONFIG, nothing).eval()
        normed = [module for module in model.modules() if hasattr(module, "weight_g")]
        for module in normed:
            torch.nn.utils.remove_weight_norm(module)

    def value(name, blank):
        if ".norm." in name or ".pooler." in name:  # never trained, and never used
            return torch.full(blank.shape, float(name.endswith("weight")))
        return torch.tensor(export[name]).contiguous()

    state = {name: value(name, blank) for name, blank in model.state_dict().items()}
    model.load_state_dict(state, assign=True)
    embeddings = model.bert.embeddings
    embeddings.position_ids = torch.arange(512)[None]
    embeddings.token_type_ids = torch.zeros(1, 512, dtype=torch.long)
    model.decoder.generator.stft.window = torch.hann_window(20)
    with warnings.catch_warnings(action="ignore"):
        for module in () if fold else normed:
            torch.nn.utils.weight_norm(module)
    return model.requires_grad_(False)


def with_noise(model, noise):
    """A context in which the harmonics' noises mix to ``noise``, one standard normal a sample."""
    mix = model.decoder.generator.m_source.l_linear.weight[0]
    each = torch.tensor(noise).reshape(1, -1, 1) * mix / mix.norm()
    return mock.patch("torch.randn_like", lambda like: each[..., : like.shape[2]].to(like))


def decibels(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    error = max(np.sum(abs(found - expected) ** 2), 1e-30)
    return round(float(10 * np.log10(np.sum(abs(expected) ** 2) / error)), 1)


class Agreement(NamedTuple):
    """Signal to error, in decibels. ``text`` is repeated by the durations, so it holds them too."""

    text: float
    pitch: float
    energy: float
    source: float
    samples: float


class Spoken(NamedTuple):
    """One segment by Legato, with what went into its vocoder."""

    ids: tuple
    style: np.ndarray
    text: np.ndarray
    pitch: np.ndarray
    energy: np.ndarray
    noise: np.ndarray
    spectrum: np.ndarray
    samples: np.ndarray


def take_apart(model, text, speed=1.0):
    voice, options = model.description.voices[0], ModelOptions(speed=speed)
    prompt = model.description.prompter(voice, options).prompt(text)
    generation = model.open(voice, options, 0).begin(prompt)
    with mock.patch.object(model.vocoder, "frames", wraps=model.vocoder.frames) as spy:
        finish(model, generation)
    (text, pitch, energy, _, noise), (frames,) = spy.call_args.args, generation.frames
    source, kernels = model.vocoder.source, choose_whole_kernels(torch.device(model.decoder.device))

    def spectrum_by_frame(work, rows):
        """A runner gives no more rows than frames, so one row holds the whole spectrum."""
        return work.apply(lambda steps: steps.reshape(1, 1, -1), source(work, rows), shape=(0, 1))

    spectrum_by_frame.width = source.width
    run = choose_runner(spectrum_by_frame, kernels).start([frames[:, -source.width :]])
    run.advance()
    spectrum = run.result()[0].reshape(-1, 2 * BINS)[MARGINS[0] :][: noise.size // 5 + 1]
    samples = model.decoder.decode(frames)
    assert len(samples) == len(text) * HOP
    style = model.styles(voice.speaker)[len(prompt.ids) - 3]
    return Spoken(prompt.ids, style, text, pitch, energy, noise, spectrum, samples)


def compare(model, reference, text, speed=1.0):
    """The reference's generator is given Legato's source, whose angles may flip between ±π."""
    ours, seen = take_apart(model, text, speed), {}
    stft = reference.decoder.generator.stft
    transform, polar = stft.transform, torch.tensor(ours.spectrum.T[None]).chunk(2, dim=1)

    def share_source(samples):
        seen["source"] = torch.polar(*transform(samples))
        return polar

    ids, style = torch.tensor([ours.ids]), torch.tensor(ours.style[None])
    with (
        reference.decoder.register_forward_pre_hook(lambda _, given: seen.update(given=given)),
        mock.patch.object(stft, "transform", share_source),
        with_noise(reference, ours.noise),
    ):
        samples, _ = reference.forward_with_tokens(ids, style, speed)
    text, pitch, energy, _ = seen["given"]
    return Agreement(
        decibels(ours.text.T, text[0]),
        decibels(ours.pitch, pitch[0]),
        decibels(ours.energy, energy[0]),
        decibels(torch.polar(*polar), seen["source"]),
        decibels(ours.samples, samples),
    )
