"""The modules of gpt-sovits-cpufast and f5-tts, as outside judges, with a seeded folder's weights.

All are in float32 and take no gradients. Those for V5 are modules too, so ``.to`` moves them. They
are called without a batch, and their frames are time-major.
"""

import importlib
import sys
import warnings
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from seeded_gpt_sovits import GPT, SOVITS, load, modules
from torch import nn

from legato.models.gpt_sovits import files


def _package(name):
    spec = PathFinder.find_spec(name)
    if spec is None:
        pytest.skip(f"the reference {name} is not installed", allow_module_level=True)
    return Path(next(iter(spec.submodule_search_locations)))


def reference(name):
    """A module of the package, which imports its others by short names such as ``text``."""
    root = _package("GPT_SoVITS")
    path = [str(root), str(root / "eres2net"), *sys.path]
    with mock.patch.object(sys, "path", path), warnings.catch_warnings(action="ignore"):
        return importlib.import_module(name)


@contextmanager
def _building():
    """Leave the random state alone, and keep quiet about the old weight norm."""
    with torch.random.fork_rng([]), warnings.catch_warnings(action="ignore"):
        yield


def _filled(module, tensors, prefix=""):
    own = {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
    module.load_state_dict(own)
    return module.eval().requires_grad_(False)


def _count(tensors, pattern):
    return sum(pattern.format(n) in tensors for n in range(100))


def ar(folder):
    """``Text2SemanticDecoder``. After ``.to``, call its ``rebuild_t2s_transformer`` again."""
    saved, build = load(folder / GPT), reference("AR.models.t2s_model").Text2SemanticDecoder
    metrics = {"MulticlassAccuracy": lambda *_, **__: None}
    with _building(), modules({"torchmetrics": {}, "torchmetrics.classification": metrics}):
        model = _filled(build(saved["config"]), saved["weight"], "model.")
    model.rebuild_t2s_transformer()
    return model


def synthesizer(folder):
    """``SynthesizerTrn``, for the v2 family."""
    saved = load(folder / SOVITS)
    with _building():
        model = reference("module.models").SynthesizerTrn(1025, 32, **vars(saved["config"].model))
        del model.enc_q
        if model.is_v2pro:
            model.sv_emb = nn.Linear(*reversed(saved["weight"]["sv_emb.weight"].shape))
    return _filled(model, saved["weight"])


class _Conditioner(nn.Module):
    def __init__(self, config, width):
        super().__init__()
        parts = reference("module.models")
        self.enc_p = parts.TextEncoder(192, 192, config.filter_channels, 2, config.n_layers, 3, 0)
        self.ref_enc = parts.modules.MelStyleEncoder(704, style_vector_dim=512)
        self.ssl_proj = nn.Conv1d(768, 768, 2, stride=2)
        self.quantizer = parts.ResidualVectorQuantizer(dimension=768, n_q=1, bins=1024)
        self.bridge = nn.Sequential(nn.Conv1d(192, width, 1), nn.LeakyReLU())
        self.wns1 = parts.Encoder(width, width, width, 5, 1, 8, gin_channels=512)

    def forward(self, tokens, phones, ge, speed=1):
        def length(count):
            return torch.tensor([count], device=tokens.device)

        ge, count = ge.view(1, -1, 1), len(tokens)
        x = self.quantizer.decode(tokens.view(1, 1, -1)).repeat_interleave(2, dim=-1)
        x = self.enc_p(x, length(2 * count), phones[None], length(len(phones)), ge, speed)[0]
        x = F.interpolate(self.bridge(x), scale_factor=2, mode="nearest")
        frames = 4 * count if speed == 1 else int(4 * count / speed) + 1
        return self.wns1(x, length(frames), ge)[0][0].T


def conditioner(folder):
    """(tokens, phones, ge, speed) to V5's features."""
    saved = load(folder / SOVITS)
    tensors = {n: t for n, t in saved["weight"].items() if not n.startswith(("cfm", "linear_mel"))}
    with _building():
        return _filled(_Conditioner(saved["config"].model, len(tensors["bridge.0.bias"])), tensors)


class _Rows(nn.Module):
    """In place of F5-TTS's table of characters, whose row 0 is padding."""

    def forward(self, ids):
        return self.features[ids - 1]


class _Velocity(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, noisy, prompt, features, time):
        """A prompt mel that is shorter than the noisy one is continued with zeros."""
        self.network.text_embed.text_embed.features = features
        prompt = F.pad(prompt, (0, 0, 0, len(noisy) - len(prompt)))
        ids = torch.arange(len(features), device=noisy.device)
        time = torch.as_tensor(time).to(noisy)
        return self.network(noisy[None], prompt[None], ids[None], time)[0]


def dit(folder):
    """(noisy mel, prompt mel, features, time) to the velocity."""
    stand_ins = {
        "f5_tts.model": {"__path__": [str(_package("f5_tts") / "model")]},
        "f5_tts.model.utils": {"is_package_available": lambda _: False},
        "librosa": {},
        "librosa.filters": {"mel": None},
        "torchaudio": {},
    }
    with _building():
        importlib.import_module("x_transformers")  # Its own imports must see no stand-in.
        with modules(stand_ins):
            build = importlib.import_module("f5_tts.model.backbones.dit").DiT
        tensors, prefix = load(folder / SOVITS)["weight"], "cfm.estimator."
        width = tensors[f"{prefix}proj_out.weight"].shape[1]
        network = build(
            dim=width,
            depth=_count(tensors, prefix + "transformer_blocks.{}.attn.to_q.bias"),
            heads=width // 64,
            ff_mult=2,
            text_dim=len(tensors["bridge.0.bias"]),
            conv_layers=4,
            pe_attn_head=1,
            text_mask_padding=False,
        )
    network.text_embed.text_embed = _Rows()
    return _Velocity(_filled(network, tensors, prefix))


class _Vocoder(nn.Module):
    def __init__(self, generator):
        super().__init__()
        self.generator = generator

    def forward(self, mel):
        return self.generator((7 * mel - 5).T[None]).flatten()


def vocoder(folder):
    """V5's: a normalised mel to samples. ``generator`` is the bare network."""
    tensors = load(folder / files.VOCODER)
    stacks, width = ("1", [3, 7, 11], [[1, 3, 5]] * 3), len(tensors["conv_pre.bias"])
    with _building():
        generator = reference("module.models").Generator(
            100, *stacks, [10, 6, 2, 2, 2], width, [20, 12, 4, 4, 4], is_bias=True
        )
    for layer in generator.modules():
        if hasattr(layer, "weight_g"):
            nn.utils.remove_weight_norm(layer)
    return _Vocoder(_filled(generator, tensors))


def speaker_model(folder):
    """``ERes2NetV2``, whose ``forward3`` takes a batch of Kaldi's filterbanks."""
    tensors = load(folder / files.SPEAKER)
    blocks = [_count(tensors, f"layer{stage}.{{}}.conv1.weight") for stage in range(1, 5)]
    with _building():
        model = reference("ERes2NetV2").ERes2NetV2(
            num_blocks=blocks,
            m_channels=len(tensors["bn1.bias"]),
            baseWidth=24,
            scale=4,
            expansion=4,
        )
    return _filled(model, tensors)
