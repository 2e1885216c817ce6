"""Each script in examples/ runs to its end, and a telephone stream is understood."""

import runpy
import sys
import wave
from pathlib import Path

import av
import numpy as np
import pytest
from peers import speak

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.py"))
PLAIN_SENTENCES = (
    "The train to the city leaves from the second platform. "
    "Please bring your ticket and a warm coat. "
    "We will call you tomorrow morning to confirm the appointment. "
    "Thank you for waiting, and have a good evening."
)


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_an_example_records_its_reply(legato, script, tmp_path, monkeypatch):
    output = tmp_path / "reply.wav"
    monkeypatch.setenv("LEGATO_API_KEY", legato.key)
    monkeypatch.setattr(sys, "argv", [script.name, str(output), "--url", legato.url])
    reply = runpy.run_path(str(script), run_name="__main__")["REPLY"]
    with wave.open(str(output)) as file:
        rate, heard = file.getframerate(), file.readframes(file.getnframes())
    expected = legato.native(reply, sample_rate=rate).audio
    assert len(heard) == pytest.approx(len(expected), abs=0.05 * rate)
    assert heard[: 2 * rate] == expected[: 2 * rate]


def test_whisper_understands_8_khz_mu_law(piper_url, whisper):
    speech = speak(piper_url, *PLAIN_SENTENCES, encoding="mulaw", sample_rate=8000, seed=1)
    ffmpeg = av.CodecContext.create("pcm_mulaw", "r")
    ffmpeg.sample_rate, ffmpeg.layout = 8000, "mono"
    (frame,) = ffmpeg.decode(av.Packet(speech.audio))
    samples = frame.to_ndarray()[0].astype(np.float32) / 32768
    assert whisper.error_rate(samples, 8000, PLAIN_SENTENCES) <= 0.10
