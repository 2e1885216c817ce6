import dataclasses
import json

import pytest
import torch
from safetensors.torch import save_file
from seeded_codec import import_torchaudio, seeded_codec, write_codec

from legato.codecs.higgs.codec import open_codec
from legato.codecs.higgs.config import CodecConfig
from legato.codecs.higgs.encoder import HiggsEncoder
from legato.codecs.higgs.encoder_config import EncoderConfig
from legato.errors import BadInputError, ModelError
from legato.runtime.checkpoints.weights import Weights
from legato.runtime.networks.sinc import sinc_resample

# Whole frames, and each side of every length at which one branch gains a frame before the other.
LENGTHS = [960, 24_000, 24_001, 24_119, 24_120, 24_358, 24_359, 24_360, 24_479, 24_480, 24_959]


@pytest.fixture(scope="module")
def reference():
    model = seeded_codec()
    # Norms start as ones, which would hide one that is left out or swapped for another.
    chance = torch.Generator().manual_seed(1)
    for name, tensor in model.state_dict().items():
        if name.endswith(("norm.weight", "original0")):
            tensor.mul_(0.5 + torch.rand(tensor.shape, generator=chance))
    return model


@pytest.fixture(scope="module")
def folder(reference, tmp_path_factory):
    return write_codec(reference, tmp_path_factory.mktemp("codec"))


@pytest.fixture(scope="module")
def encoder(folder):
    return HiggsEncoder(*open_codec(folder))


def noise(length):
    return 0.3 * torch.randn(length, generator=torch.Generator().manual_seed(length))


def encoder_of(tensors, folder, tmp_path):
    save_file(tensors, tmp_path / "model.safetensors")
    return HiggsEncoder(Weights.open(tmp_path), CodecConfig.read(folder / "config.json"))


@pytest.mark.parametrize("length", [*LENGTHS, *range(30_001, 31_000, 83), 120_000])
@torch.no_grad()
def test_codes_are_transformers(reference, encoder, length):
    samples, features = noise(length), []
    with reference.fc.register_forward_hook(lambda _, __, output: features.append(output[0])):
        expected = reference.encode(samples[None, None]).audio_codes[0].T
    torch.testing.assert_close(encoder.features(samples), features[0], rtol=0, atol=1e-5)
    torch.testing.assert_close(encoder.encode(samples), expected, rtol=0, atol=0)
    assert len(expected.unique()) > len(expected), "the codes hardly depend on the clip"


@pytest.mark.parametrize("length", [1, 2, 3, 1000, 1001, 1002])
@pytest.mark.parametrize("rates", [(24_000, 16_000), (16_000, 24_000)])
def test_the_resampler_is_torchaudios(length, rates):
    expected = import_torchaudio().functional.resample(noise(length), *rates)
    torch.testing.assert_close(sinc_resample(noise(length), *rates), expected, rtol=0, atol=1e-6)


def test_sizes_are_read_off_the_tensors_when_there_is_no_config(folder):
    weights, config = open_codec(folder)
    stated = EncoderConfig.of(weights, config)
    inferred = EncoderConfig.of(weights, CodecConfig.infer(weights))
    assert inferred == dataclasses.replace(stated, heads=4) != EncoderConfig()
    assert EncoderConfig.of(weights, CodecConfig()) == EncoderConfig()


def test_older_weight_norm_names_and_unused_tensors_change_nothing(
    reference, folder, encoder, tmp_path
):
    stem, unused = "parametrizations.weight.original", ("decoder", "fc1", "fc2", "embed_avg")
    tensors = {
        name.replace(f"{stem}0", "weight_g").replace(f"{stem}1", "weight_v"): tensor
        for name, tensor in reference.state_dict().items()
        if not any(part in name for part in unused)
    }
    tensors["semantic_model.masked_spec_embed"] = torch.ones(32)
    other = encoder_of(tensors, folder, tmp_path)
    assert torch.equal(other.encode(noise(24_000)), encoder.encode(noise(24_000)))
    assert other.fingerprint == encoder.fingerprint


def test_other_weights_have_another_fingerprint(reference, folder, encoder, tmp_path):
    tensors = reference.state_dict()
    tensors["fc.bias"] = tensors["fc.bias"] + 1e-3
    assert encoder_of(tensors, folder, tmp_path).fingerprint != encoder.fingerprint


def test_every_missing_or_misshapen_tensor_is_named(reference, folder, tmp_path):
    tensors = reference.state_dict()
    del tensors["semantic_model.encoder.layers.1.attention.k_proj.bias"]
    tensors["acoustic_encoder.block.2.snake1.alpha"] = torch.ones(1, 1, 1)
    with pytest.raises(
        ModelError, match=r"block.2.snake1.alpha is \[1, 1, 1\].*k_proj.bias is miss"
    ):
        encoder_of(tensors, folder, tmp_path)


def test_another_architecture_with_the_same_tensors_is_refused(folder):
    weights, config = open_codec(folder)
    published = json.loads((folder / "config.json").read_text())
    published["semantic_model_config"]["do_stable_layer_norm"] = True
    with pytest.raises(ModelError, match="do_stable_layer_norm"):
        HiggsEncoder(weights, dataclasses.replace(config, published=published))


def test_less_than_a_frame_is_refused(encoder):
    with pytest.raises(BadInputError, match="too little sound"):
        encoder.encode(noise(959))
