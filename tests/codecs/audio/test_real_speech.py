"""The audio path on a real voice."""

import io

import numpy as np
import pytest
import soundfile
from recordings import wav

from legato.codecs.audio.clips import read_clip
from legato.stream_server.client import BlockingClient

TEXT = (
    "Thank you for calling. Your order left our warehouse this morning, and it should arrive "
    "before the end of the week. Is there anything else that I can help you with today?"
)


def test_telephone_audio_is_understood(piper_url, whisper):
    with BlockingClient(piper_url, sample_rate=8_000, encoding="mulaw", seed=1) as client:
        file = io.BytesIO(client.synthesize(TEXT))
    samples, rate = soundfile.read(
        file, dtype="float32", format="RAW", subtype="ULAW", samplerate=8_000, channels=1
    )
    assert whisper.error_rate(samples, rate, TEXT) <= 0.10


def test_speech_that_peaks_at_minus_50_dbfs_is_a_usable_clip(piper_url):
    with BlockingClient(piper_url, sample_rate=24_000, encoding="pcm_f32le", seed=1) as client:
        speech = np.frombuffer(client.synthesize("Thank you for calling us."), "<f4")
    peak = 10 ** (-50 / 20)
    clip = read_clip(wav(speech * peak / np.abs(speech).max()), 24_000)
    assert np.abs(clip).max() == pytest.approx(peak, rel=0.02)
