import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from seeded_higgs import heard
from stepping import begin, finish

from legato.models.higgs.silence import SilenceLimit
from legato.session.engine.segment import OpenSegment


def allowed(samples, cuts):
    limit = SilenceLimit(sample_rate=10)
    return sum(limit.allow(chunk) for chunk in np.split(np.float32(samples), sorted(cuts)))


@given(st.lists(st.integers(0, 300), max_size=8))
def test_only_a_long_silence_after_speech_cuts_however_audio_is_chunked(cuts):
    speech = [0] * 60 + [0.5] + [0] * 39 + [0.01]
    assert allowed(speech + [0.001] * 100 + [0.5], cuts) == len(speech) + 40
    assert allowed([0.01] + [0] * 200, cuts) == 201


def test_a_silent_segment_stops_generating_and_says_so(endless, clone):
    generation = begin(endless, "Hello.", clone, max_frames=500)
    for _ in range(10):
        endless.step([generation])
    segment = OpenSegment(generation, endless.decoder, endless.decoder.stream(), 0, None, 0)
    samples = np.zeros(5 * 24_000, np.float32)
    samples[0] = 0.5
    assert len(segment.take(samples)) == 1 + 4 * 24_000
    assert len(heard(finish(endless, generation))) == 4
    assert segment.ending(endless.description).truncated
