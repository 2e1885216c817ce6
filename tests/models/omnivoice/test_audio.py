"""Clip preparation and output shaping, against the authors' package."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stepping import audible, begin

from legato.models.description import Reference
from legato.models.omnivoice.clips import prepare_clip

RATE = 24_000
LEVELS = st.sampled_from([0, 0.001, 0.003, 0.02, 0.3])
STRETCHES = st.lists(st.tuples(st.floats(0.003, 1.3), LEVELS), min_size=1, max_size=6)


def shaped(model, audio, sizes=(), rms=None):
    clone = Reference("key", np.zeros((30, 8), np.int64), "Hello.", rms) if rms else None
    generation = begin(model, "Hello.", clone)
    generation.close()
    chunks = np.split(audio, np.cumsum(sizes, dtype=int))
    out = [audible(generation, c, last=c is chunks[-1]) for c in chunks]
    return np.concatenate(out), out


def package_clip(audio):
    from omnivoice.utils.audio import remove_silence

    rms = float(np.sqrt(np.mean(audio**2)))
    audio = (audio * 0.1 / rms if 0 < rms < 0.1 else audio)[None]
    return remove_silence(audio, RATE, 200, 100, 200)[0]


@pytest.mark.usefixtures("package")
@settings(max_examples=60)
@given(stretches=STRETCHES)
def test_clips_are_prepared_as_the_package_does(bursts, stretches):
    audio = bursts(*stretches[:3], (0.4, 0.2), *stretches[3:])
    expected = package_clip(audio)
    np.testing.assert_array_equal(prepare_clip(audio, RATE), expected)


@pytest.mark.parametrize("rms", [0.02, 0.3])
def test_a_clone_is_shaped_as_the_package_does_less_its_padding(omni, package, bursts, rms):
    from omnivoice import OmniVoiceGenerationConfig

    audio = bursts((0.6, 1e-4), (0.5, 0.2), (0.7, 1e-4), (0.3, 0.2), (1.6, 0), (0.4, 0.2), (0.9, 0))
    expected = package._post_process_audio(audio[None], rms, OmniVoiceGenerationConfig())[0]
    # The package passes its audio through 16 bits.
    np.testing.assert_allclose(shaped(omni, audio, rms=rms)[0], expected[2400:-2400], atol=2**-15)


@settings(max_examples=50)
@given(stretches=STRETCHES, sizes=st.lists(st.integers(0, 9000), max_size=20))
def test_shaping_does_not_depend_on_chunks(omni, bursts, stretches, sizes):
    audio = bursts(*stretches)
    np.testing.assert_array_equal(shaped(omni, audio, sizes)[0], shaped(omni, audio)[0])
    np.testing.assert_array_equal(audio, bursts(*stretches))


def test_sound_is_held_back_by_one_fade_and_keeps_its_level(omni, bursts):
    audio = bursts((1, 0.2))
    whole, chunks = shaped(omni, audio, [4800])
    assert len(chunks[0]) == 4800 - 120
    np.testing.assert_array_equal(whole[120:-120], audio[120:-120])
    assert whole[0] == whole[-1] == 0


def test_a_click_before_the_speech_is_dropped_with_its_silence(omni, bursts):
    audio = bursts((0.04, 0.3), (0.6, 1e-4), (1, 0.2))
    whole, _ = shaped(omni, audio, [500, 500, 9000])
    assert len(whole) == 2400 + RATE and np.abs(whole[:2400]).max() < 1e-3
    np.testing.assert_array_equal(whole[2400:-120], audio[-RATE:-120])


@pytest.mark.parametrize("opening", [[(0.02, 0.3), (0.08, 0)], [(0.1, 0.3), (0.6, 0)]])
def test_a_consonant_or_a_short_word_is_no_click(omni, bursts, opening):
    audio = bursts(*opening, (1, 0.2))
    np.testing.assert_array_equal(shaped(omni, audio)[0][120:-120], audio[120:-120])


def test_a_segment_under_the_threshold_is_not_lost(omni, bursts):
    audio = bursts((2, 0.001))
    np.testing.assert_array_equal(shaped(omni, audio, [9000])[0][2400:-2400], audio[2400:-2400])
