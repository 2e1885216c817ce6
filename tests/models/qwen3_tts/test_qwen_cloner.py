"""A clip's codes, against transformers' Mimi, and what the voice store keeps of a clip."""

import numpy as np
import pytest
import torch
from recordings import wav
from seeded_encoders import qwen_codec_encoder, qwen_speaker_encoder, syllables

from legato.errors import BadInputError, ModelError
from legato.models.qwen3_tts.clip_codes import ClipConfig, ClipEncoder
from legato.models.qwen3_tts.cloner import QwenCloner
from legato.models.qwen3_tts.config import SpeakerConfig
from legato.models.qwen3_tts.speaker import SpeakerEncoder
from legato.runtime.checkpoints.weights import Entry, Weights
from legato.session.voices.store import VoiceStore

CPU, WIDTH = torch.device("cpu"), 24
MIMI, MIMI_TENSORS = qwen_codec_encoder()
SPEAKER, SPEAKER_TENSORS = qwen_speaker_encoder(WIDTH)


def cloner_of(changes=None):
    tensors = MIMI_TENSORS | SPEAKER_TENSORS | (changes or {})
    weights = Weights({name: Entry.of(tensor) for name, tensor in tensors.items()}, "seeded")
    codes = ClipEncoder(weights, ClipConfig(encoder_config=MIMI), CPU)
    return QwenCloner(codes, SpeakerEncoder(weights, SpeakerConfig(**SPEAKER), WIDTH, CPU))


@pytest.fixture(scope="module")
def cloner():
    return cloner_of()


@pytest.fixture(scope="module")
def mimi_codes():
    from seeded_codec import import_torchaudio

    import_torchaudio()
    from transformers import MimiConfig, MimiModel

    # The release that the makers' package pins applies no window, and later ones do.
    config = MimiConfig.from_dict(MIMI | {"sliding_window": 8000})
    tensors = {name.removeprefix("encoder."): tensor for name, tensor in MIMI_TENSORS.items()}
    model, found = MimiModel.from_pretrained(
        None, config=config, state_dict=tensors, output_loading_info=True
    )
    assert not found["unexpected_keys"]
    assert all(name.startswith(("decoder", "upsample")) for name in found["missing_keys"])

    @torch.no_grad()
    def encode(samples):
        return model.encode(torch.tensor(samples)[None, None]).audio_codes[0, :16].T.numpy()

    return encode


# Ending with a frame, in its first half and in its second, and past the config's window.
@pytest.mark.parametrize("seconds", [1.1, 1.1234, 2.05, 11.5])
def test_codes_are_mimis_for_the_clip_and_half_a_second_of_silence(cloner, mimi_codes, seconds):
    clip = syllables(seconds)
    expected = mimi_codes(np.pad(clip, (0, 12_000)))
    assert len(np.unique(expected, axis=0)) > len(expected) / 2
    np.testing.assert_array_equal(cloner.encode(clip, "Words."), expected)


def test_silent_codes_hold_those_of_silence_and_not_all_of_speech(cloner, mimi_codes):
    silent = set(cloner.silent_codes())
    assert set(mimi_codes(np.zeros(12_000, np.float32))[:, 0]) <= silent
    assert set(mimi_codes(syllables(2))[:, 0]) - silent


@pytest.mark.parametrize("transcript", [None, "Hello there."])
def test_a_stored_voice_is_not_encoded_again(cloner, tmp_path, transcript):
    clip = syllables(1.5)
    VoiceStore(tmp_path).add("Ada", wav(clip, subtype="FLOAT"), transcript, cloners=[cloner])
    reference = VoiceStore(tmp_path).reference("ada", cloner_of().recipe)
    assert reference.transcript == transcript
    np.testing.assert_array_equal(reference.codes, cloner.encode(clip, transcript))
    np.testing.assert_equal(dict(reference.features), cloner.features(clip))


@pytest.mark.parametrize("name", ["encoder.downsample.conv.weight", "speaker_encoder.fc.bias"])
def test_other_weights_have_another_recipe(cloner, name):
    assert cloner_of({name: (MIMI_TENSORS | SPEAKER_TENSORS)[name] + 1}).recipe != cloner.recipe


def test_a_clip_that_would_fill_the_prompt_is_refused(cloner):
    with pytest.raises(BadInputError, match="30 s at most"):
        cloner.encode(np.zeros(24_000 * 40, np.float32), None)


def test_encoders_of_another_design_are_refused_at_loading():
    with pytest.raises(ModelError, match=r"speaker_encoder\.fc\.bias is \[5\], expected \[24\]"):
        cloner_of({"speaker_encoder.fc.bias": torch.zeros(5)})
