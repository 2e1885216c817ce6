"""A clip's tokens, style and mel, against the reference's modules and transformers' HuBERT."""

import dataclasses

import gpt_sovits_reference as judges
import numpy as np
import pytest
import seeded_gpt_sovits as seeded
import soxr
import torch
from seeded_codec import import_torchaudio

from legato.errors import ModelError
from legato.models.gpt_sovits import files
from legato.models.gpt_sovits.checkpoint import open_checkpoint
from legato.models.gpt_sovits.clip.speaker import SpeakerModel
from legato.models.gpt_sovits.clip.spectra import kaldi_filterbanks
from legato.models.gpt_sovits.clip.tokens import TokenEncoder
from legato.models.gpt_sovits.cloner import SovitsCloner
from legato.runtime.checkpoints.weights import Entry, Weights

pytestmark = pytest.mark.filterwarnings("ignore:stft with return_complex")

CPU = torch.device("cpu")
CLIPS = [seeded.speech(3), np.pad(seeded.speech(1.2345, seed=1), (0, 5000))]


@pytest.fixture(scope="module")
def pro(tmp_path_factory):
    return seeded.write(tmp_path_factory.mktemp("pro"), "v2Pro", hubert_layers=2)


@pytest.fixture(scope="module")
def v5(tmp_path_factory):
    return seeded.write(tmp_path_factory.mktemp("v5"), "v5turbo")


@pytest.fixture(scope="module")
def synthesizer(pro):
    return judges.synthesizer(pro)


def opened(folder):
    return open_checkpoint(files.locate(str(folder)))


def assert_near(ours, theirs):
    torch.testing.assert_close(
        torch.as_tensor(ours), theirs, rtol=0, atol=1e-4 * theirs.abs().max()
    )


def spectrogram(clip):
    spectra = judges.reference("module.mel_processing")
    return spectra.spectrogram_torch(torch.tensor(clip)[None], 2048, 32_000, 640, 2048)


@torch.no_grad()
def test_tokens_are_the_references(pro, synthesizer):
    from transformers import HubertModel

    hubert, checkpoint = HubertModel.from_pretrained(pro / files.HUBERT).float(), opened(pro)
    cloner = SovitsCloner(checkpoint, CPU)
    encoder = TokenEncoder(checkpoint.hubert, checkpoint.sovits, CPU)
    for clip in CLIPS:
        speech = np.pad(soxr.resample(clip, 32_000, 16_000), (0, 9600))
        heard = hubert(torch.tensor(speech)[None]).last_hidden_state
        assert_near(encoder.hear(torch.tensor(clip)), heard[0])
        expected = synthesizer.extract_latent(heard.mT)[0].T
        np.testing.assert_array_equal(cloner.encode(clip, None), expected.numpy(), strict=True)
        assert len(expected.unique()) > 10, "the tokens hardly depend on the clip"


@pytest.mark.parametrize("clip", CLIPS)
def test_pros_style_is_the_references(pro, synthesizer, clip):
    samples = torch.tensor(clip)
    speech = import_torchaudio().functional.resample(samples, 32_000, 16_000)
    bands = judges.reference("kaldi").fbank(speech[None], num_mel_bins=80, dither=0)
    assert_near(kaldi_filterbanks(speech), bands)
    speaker = judges.speaker_model(pro).forward3(bands[None])
    assert_near(SpeakerModel(pro / files.SPEAKER, CPU)(samples), speaker[0])
    cloner = SovitsCloner(opened(pro), CPU)
    features = cloner.features(clip)
    style, _ = synthesizer.build_decode_condition(spectrogram(clip), speaker)
    assert_near(features["style"], style.flatten())
    assert list(features) == ["style"] and not cloner.needs_transcript


@pytest.mark.parametrize("clip", CLIPS)
def test_v5s_style_and_mel_are_the_references(v5, clip):
    cloner = SovitsCloner(opened(v5), CPU)
    features = cloner.features(clip)
    style = judges.conditioner(v5).ref_enc(spectrogram(clip)[:, :704])
    assert_near(features["style"], style.flatten())
    mel = judges.reference("module.mel_processing").mel_spectrogram_torch(
        torch.tensor(clip)[None], 1280, 100, 32_000, 320, 1280, 0, None
    )
    assert_near(features["mel"], 2 * (mel[0].T + 12) / 14 - 1)
    assert cloner.needs_transcript


def test_the_recipe_follows_the_weights_that_prepare_a_clip(pro, v5, tmp_path):
    checkpoint = opened(pro)

    def recipe(**changes):
        return SovitsCloner(dataclasses.replace(checkpoint, **changes), CPU).recipe

    def retrained(name):
        entries = {each: checkpoint.sovits.entry(each) for each in checkpoint.sovits}
        return recipe(sovits=Weights(entries | {name: Entry.of(2 * checkpoint.sovits[name])}, ""))

    speaker = seeded.load(checkpoint.speaker)
    seeded.save(speaker | {"bn1.bias": -speaker["bn1.bias"]}, tmp_path / "speaker.ckpt")
    recipes = [
        recipe(),
        recipe(speaker=tmp_path / "speaker.ckpt"),
        recipe(hubert=v5 / files.HUBERT),
    ]
    recipes += map(retrained, ["ref_enc.fc.fc.bias", "sv_emb.bias", "ssl_proj.weight"])
    assert len(set(recipes)) == len(recipes)
    assert retrained("dec.cond.bias") == recipe()


@pytest.mark.parametrize(("seconds", "tokens", "warnings"), [(1, 39, 1), (3, 89, 0), (11, 289, 1)])
def test_a_clip_of_an_unusual_length_is_used_whole(v5, caplog, seconds, tokens, warnings):
    assert SovitsCloner(opened(v5), CPU).encode(seeded.speech(seconds), "Hi.").shape == (tokens, 1)
    assert caplog.text.count("3 to 10 s") == warnings


def test_a_wrong_shared_model_is_refused_before_any_clip(pro):
    checkpoint = opened(pro)
    with pytest.raises(ModelError, match="model_type = 'bert'"):
        SovitsCloner(dataclasses.replace(checkpoint, hubert=checkpoint.bert), CPU)
    with pytest.raises(ModelError, match="does not hold the expected model"):
        SovitsCloner(dataclasses.replace(checkpoint, speaker=checkpoint.hubert), CPU)
