import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from listening import audio_of, speak

from legato.models.piper.durations import at_speed
from legato.session.events import Words

pytestmark = pytest.mark.anyio

TEXT = "Yes. No. Please confirm the delivery address before we continue."


@given(st.lists(st.integers(1, 30), min_size=1), st.floats(0.25, 1.25))
def test_lengths_add_up_and_no_id_is_dropped_while_there_is_room(frames, speed):
    lengths = at_speed(np.array(frames), speed)
    assert lengths.sum() == pytest.approx(sum(frames) / speed, abs=0.501)
    assert lengths.min() >= (sum(frames) / speed >= len(frames))


async def test_speed_divides_the_length_and_the_word_times(piper_service, whisper):
    async def heard(speed, **options):
        events = await speak(
            piper_service, TEXT, seed=1, speed=speed, encoding="pcm_f32le", **options
        )
        words = [word for event in events if isinstance(event, Words) for word in event.words]
        return np.frombuffer(audio_of(events), "<f4"), np.array([word.start for word in words])

    plain, starts = await heard(1)
    for speed in (0.5, 1.2, 2):
        audio, times = await heard(speed)
        assert len(plain) / len(audio) == pytest.approx(speed, rel=0.01)
        assert times == pytest.approx(starts / speed, abs=0.05)
    assert np.array_equal((await heard(2, chunk_frames=7, decoder="ring"))[0], audio)
    assert whisper.error_rate(audio, 22_050, TEXT) <= 0.1
