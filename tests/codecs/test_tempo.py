import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from legato.codecs.tempo import TimeStretch

RATE = 16_000


@settings(max_examples=60)
@given(st.lists(st.integers(0, 900), min_size=1, max_size=8), st.floats(0.25, 4))
def test_any_split_gives_the_same_samples_and_the_exact_length(sizes, factor):
    noise = np.random.default_rng(0).uniform(-1, 1, sum(sizes)).astype(np.float32)
    whole = TimeStretch(factor, RATE).push(noise, last=True)
    stretch, pieces = TimeStretch(factor, RATE), np.split(noise, np.cumsum(sizes)[:-1])
    given = [stretch.push(piece, last=n == len(pieces)) for n, piece in enumerate(pieces, 1)]
    assert np.concatenate(given).tobytes() == whole.tobytes()
    assert len(whole) == round(len(noise) / factor)


@pytest.mark.parametrize("pitch", [80, 220])
@pytest.mark.parametrize("factor", [0.5, 0.8, 1.1, 1.6, 3.2])
def test_a_tone_keeps_its_pitch_its_level_and_its_place(pitch, factor):
    seconds = np.arange(3 * RATE) / RATE
    tone = np.sin(2 * np.pi * pitch * seconds) * ((seconds > 1) & (seconds < 2))
    fast = TimeStretch(factor, RATE).push(tone.astype(np.float32), last=True)
    first, *_, last = np.flatnonzero(np.abs(fast) > 0.1)
    assert (first / RATE, last / RATE) == pytest.approx(
        (1 / factor, 2 / factor), abs=0.02 / min(factor, 1)
    )
    middle = fast[first + 400 : last - 400][:RATE]
    peak = np.abs(np.fft.rfft(middle, RATE))
    assert peak.argmax() == pytest.approx(pitch, abs=1)
    assert peak.max() / len(middle) == pytest.approx(0.5, rel=0.03)
