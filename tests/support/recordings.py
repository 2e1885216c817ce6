"""Clips to clone from, and a cloner that needs no weights."""

import io

import av
import numpy as np
import soundfile

from legato.errors import BadInputError
from legato.models.base import Cloner

PITCH = 220


def hum(seconds=2.0, rate=24_000, level=0.3):
    return (level * np.sin(2 * np.pi * PITCH * np.arange(round(seconds * rate)) / rate)).astype("f")


def wav(samples, rate=24_000, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format="WAV")
    return file.getvalue()


def saved(samples, rate, container, codec, channels=1, bit_rate=0, codec_options=None, **options):
    """The samples, on every channel, in a file as FFmpeg writes it."""
    file, layout = io.BytesIO(), {1: "mono", 2: "stereo"}[channels]
    with av.open(file, "w", container, container_options=options) as output:
        stream = output.add_stream(codec, rate, codec_options, layout=layout)
        stream.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(np.tile(samples, (channels, 1)), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def decode(file, rate):
    resampler = av.AudioResampler("flt", "mono", rate)
    with av.open(io.BytesIO(file)) as container:
        frames = [f for frame in container.decode(audio=0) for f in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def assert_sounds_like(file, pcm, rate):
    """FFmpeg decodes the file to the given 16-bit audio, allowing for a codec's delay."""
    heard = decode(file, rate)
    expected = np.frombuffer(pcm, "<i2") / 32768
    assert -0.005 * rate < len(heard) - len(expected) < 0.2 * rate
    size = 2 * len(heard)
    overlap = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(expected, size).conj())
    assert overlap.max() / np.linalg.norm(heard) / np.linalg.norm(expected) > 0.9


class LevelCloner(Cloner):
    """Its codes are each frame's peak level, in thousandths."""

    def __init__(self, recipe="levels", sample_rate=24_000):
        self.recipe, self.sample_rate = recipe, sample_rate
        self.calls = 0

    def encode(self, samples, transcript):
        self.calls += 1
        peaks = np.abs(samples[: len(samples) // 960 * 960]).reshape(-1, 960).max(1, keepdims=True)
        return (1000 * peaks).round().astype(np.int64).repeat(8, 1)


class SpectrumCloner(LevelCloner):
    """It also takes the level at each kilohertz up to 16, and refuses a long clip."""

    def __init__(self, recipe="spectrum", longest=10.0):
        super().__init__(recipe, 32_000)
        self.longest = longest

    def encode(self, samples, transcript):
        codes = super().encode(samples, transcript)
        if len(samples) > self.longest * self.sample_rate:
            raise BadInputError(f"the clip must last {self.longest:g} s at most")
        return codes

    def features(self, samples):
        blocks = samples[: len(samples) // 32 * 32].reshape(-1, 32)
        bands = np.abs(np.fft.rfft(blocks)).astype("f") / 16
        return {"bands": bands.T, "mean": bands.mean(0)}
