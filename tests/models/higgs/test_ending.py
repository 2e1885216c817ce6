"""How segments and references end."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seeded_higgs import END, heard, one_shot
from stacks import split
from stepping import audible, begin, frames_of

from legato.codecs import HiggsCodec
from legato.models.higgs.cloner import end_in_silence

pytestmark = pytest.mark.usefixtures("no_unheard_reference")

RATE = 24_000


@pytest.fixture(scope="module")
def codec(endless_folder):
    return HiggsCodec.from_pretrained(endless_folder)


@settings(max_examples=8)
@given(frames=st.integers(1, 24), read=st.integers(300, 4000))
def test_any_chunking_gives_the_faded_decode_and_holds_nothing_back(endless, codec, frames, read):
    generation, stream = begin(endless, "Hello.", max_frames=frames), endless.decoder.stream()
    shaped, fed = [], 0
    while not generation.finished:
        endless.step([generation])
        for block in generation.frames[fed:]:
            for chunk in split(stream.push(block), read):
                shaped.append(audible(generation, chunk, last=False))
                assert generation.finished or np.array_equal(shaped[-1], chunk)
        fed = len(generation.frames)
    shaped += [audible(generation, chunk, last=False) for chunk in split(stream.finish(), read)]
    shaped.append(audible(generation, np.empty(0, np.float32), last=True))

    expected = one_shot(codec, heard(frames_of(generation)))
    assert len(expected) == 960 * frames and expected[-1] == 0
    tolerance = 0 if codec.decoder.backend.exact else 1e-5
    np.testing.assert_allclose(np.concatenate(shaped), expected, rtol=0, atol=tolerance)


def test_a_frame_that_the_ending_cuts_into_is_not_decoded(endless):
    frames = np.arange(40 * 8).reshape(40, 8)
    frames[-1, 5] = END
    generation = begin(endless, "Hello.")
    rules = endless.runner.rules
    rows = np.concatenate([np.full((7, 8), rules.begin), rules.delay(frames)])
    for number in range(47):
        recent = rows[None, number : number + 8]
        outputs, (sign,) = endless.runner.interpret(recent, np.array([number]))
        generation.accept(outputs, sign)
    assert heard(frames_of(generation)) == frames[:-1].tolist()
    assert not generation.truncated


def tone(seconds, level):
    return np.float32(level * np.cos(np.arange(round(seconds * RATE)) / 10))


@pytest.mark.parametrize("level", [0.9, 0.01])
def test_a_clip_keeps_its_soft_last_sound_and_loses_the_room_noise(level):
    speech = np.concatenate([tone(1, level), tone(0.2, level / 30)])
    clip = end_in_silence(np.concatenate([speech, tone(2, level / 200)]), RATE)
    np.testing.assert_array_equal(clip[: len(speech)], speech)
    assert len(clip) == (1.2 + 0.05 + 0.4) * RATE
    assert not clip[-9600:].any()


def test_a_clip_that_is_cut_off_fades_into_its_silence():
    clip = end_in_silence(np.ones(RATE, np.float32), RATE)
    assert len(clip) == 1.4 * RATE and np.abs(np.diff(clip)).max() < 0.001


@pytest.mark.parametrize(("samples", "frames"), [(0, 25), (5000, 25), (2 * RATE, 60)])
def test_a_reference_gains_its_silence_and_lasts_at_least_a_second(endless, samples, frames):
    assert endless.cloner.encode(np.linspace(-0.1, 0.1, samples, dtype="f"), None).shape == (
        frames,
        8,
    )
