"""The vocoder's two ends: the spectrum of a buzz at the wanted pitch, and a spectrum's samples."""

import numpy as np

from ...runtime.networks.sentence import Floats
from ...runtime.networks.whole.kernels import ActivatedConv, Array
from ...runtime.networks.whole.passes import Pass, Signal
from .blocks import Builder, zero_past

SAMPLE_RATE, HOP = 24_000, 600
# The short-time Fourier transform's.
WINDOW, STEP, BINS = 20, 5, 11
STEPS = HOP // STEP
# Empty steps before and after a source's spectrum, which the first stage's convolution reads.
MARGINS = 3, 2

_HARMONICS = 9
_AMPLITUDE, _VOICED_NOISE, _UNVOICED_NOISE = 0.1, 0.003, 0.1 / 3
_VOICED_HERTZ = 10
# Phase is interpolated between the middles of half frames, so a quarter has one frequency.
_QUARTER = HOP // 4
_HANN = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(WINDOW) / WINDOW)
_ANGLES = 2 * np.pi * np.outer(np.arange(WINDOW), np.arange(BINS)) / WINDOW
# Rounded, so that the first and last bins' imaginary parts are +0 and their angles 0 or +π.
_BASIS = np.concatenate([np.cos(_ANGLES), -np.sin(_ANGLES)], axis=1).round(12) + 0.0
_OVERLAP = WINDOW // STEP
# As many multiplications as take the time of a row's sines, angles or exponentials.
_SAMPLE_WORK, _STEP_WORK = 2_000, 10_000


class HarmonicSource:
    """Nine harmonics and noise, mixed to one signal."""

    width = HOP + 4 * 3 * _HARMONICS

    def __init__(self, builder: Builder) -> None:
        self._mix = builder.export["decoder.generator.m_source.l_linear.weight"].reshape(_HARMONICS)
        self._bias = float(builder.export["decoder.generator.m_source.l_linear.bias"][0])
        self._offsets = builder.kernels.constant(np.arange(_QUARTER, dtype=np.float32))
        weight = (_BASIS * _HANN[:, None]).reshape(_OVERLAP, STEP, -1).astype(np.float32)
        transform = ActivatedConv(weight, np.zeros(2 * BINS, np.float32), growth=1 - _OVERLAP)
        self._transform = builder.pack(transform, precise=True)

    def fill(self, rows: Floats, pitch: Floats, noise: Floats) -> None:
        """Write each frame's noise, then each quarter's phases, frequencies and amplitudes.

        ``pitch`` has two values a frame, and ``noise`` one standard normal a sample. The model
        draws one for each harmonic, but their mix is itself normal.
        """
        # In turns, and in doubles: the phase of a long segment is too large for a float.
        rates = np.outer(pitch.astype(np.float64), np.arange(1, _HARMONICS + 1)) / SAMPLE_RATE
        rates -= np.floor(rates)
        middles = np.cumsum(rates, axis=0) * 2 * _QUARTER
        still = np.zeros((1, _HARMONICS))
        before, after = np.vstack([still, rates[1:]]), np.vstack([rates[1:], still])
        phases = np.stack([middles - before * (_QUARTER - 0.5), middles + after * 0.5], axis=1)
        turns = np.stack([phases, np.stack([before, after], axis=1)], axis=2)
        voiced = (pitch > _VOICED_HERTZ)[:, None]
        tones = np.empty((len(pitch), 2, 3, _HARMONICS), np.float32)
        tones[:, :, :2] = 2 * np.pi * (turns - np.rint(turns))
        tones[:, :, 2] = (_AMPLITUDE * voiced * self._mix)[:, None]
        level = np.where(voiced, _VOICED_NOISE, _UNVOICED_NOISE) * np.linalg.norm(self._mix)
        hiss = rows[:, :HOP].reshape(len(rows), 2, -1)
        np.multiply(noise.reshape(hiss.shape), level.astype(np.float32).reshape(-1, 2, 1), out=hiss)
        hiss += np.float32(self._bias)
        rows[:, HOP:] = tones.reshape(len(rows), -1)

    def __call__(self, work: Pass, rows: Signal) -> Signal:
        """Magnitudes and angles, between ``MARGINS``."""
        xp, kernels = work.kernels.xp, work.kernels

        def excite(rows: Array) -> Array:
            tones = rows[:, :, HOP:].reshape(len(rows), -1, 3, _HARMONICS, 1)
            total = rows[:, :, :HOP].reshape(len(rows), -1, _QUARTER)
            for n in range(_HARMONICS):
                phase, rate, amplitude = (tones[:, :, part, n] for part in range(3))
                total = total + amplitude * xp.sin(phase + rate * self._offsets)
            return xp.tanh(total).reshape(len(rows), -1, 1)

        def reflect(samples: Array) -> Array:
            last = work.frames[:, None] * HOP - 1
            places = abs(kernels.arange(samples.shape[1] + WINDOW) - WINDOW // 2)
            places = (last - abs(last - places)).clip(0)
            segments = kernels.arange(len(samples))[:, None]
            return samples[segments, places].reshape(len(samples), -1, STEP)

        def to_polar(spectrum: Array) -> Array:
            real, imaginary = spectrum[:, :, :BINS], spectrum[:, :, BINS:]
            (segments, steps, width), front = spectrum.shape, MARGINS[0]
            # The first window is symmetric, so rounding alone would choose between +π and -π.
            imaginary[:, 0] = 0
            polar = kernels.empty(segments, steps + sum(MARGINS), width)
            polar[:, :front] = 0
            polar[:, front : front + steps, :BINS] = xp.sqrt(real * real + imaginary * imaginary)
            polar[:, front : front + steps, BINS:] = xp.arctan2(imaginary, real)
            return zero_past(work, polar, work.frames * STEPS + 1 + front)

        samples = work.apply(excite, rows, shape=(HOP, 0), work=_SAMPLE_WORK)
        spectrum = work.convolve(
            self._transform, work.apply(reflect, samples, shape=(STEPS, _OVERLAP))
        )
        return work.apply(to_polar, spectrum, shape=(STEPS, 1 + sum(MARGINS)), work=_STEP_WORK)


class InverseTransform:
    """Maps log magnitudes, and what the angles are the sines of, to each frame's samples."""

    def __init__(self, builder: Builder) -> None:
        counts = np.tile([1, *[2] * (BINS - 2), 1], 2)
        # The windows' squares add up to this, but for a segment's first and last step.
        squares = (_HANN**2).reshape(_OVERLAP, STEP)
        overlap = squares.sum(axis=0)
        windowed = (_BASIS * counts * _HANN[:, None] / WINDOW).reshape(_OVERLAP, STEP, -1)
        weight = (windowed.transpose(0, 2, 1)[::-1] / overlap).astype(np.float32)
        self._overlap_add = builder.pack(
            ActivatedConv(weight, np.zeros(STEP, np.float32), first_tap=-1, growth=-1), precise=True
        )
        ends = [overlap / (overlap - squares[missing]) for missing in (-1, 0)]
        self._ends = builder.kernels.constant(np.array(ends, np.float32))

    def __call__(self, work: Pass, x: Signal) -> Signal:
        xp = work.kernels.xp

        def to_complex(x: Array) -> Array:
            magnitude, angle = xp.exp(x[:, :, :BINS]), xp.sin(x[:, :, BINS:])
            return xp.concatenate([magnitude * xp.cos(angle), magnitude * xp.sin(angle)], axis=2)

        def to_frames(steps: Array) -> Array:
            steps[:, 0] *= self._ends[0]
            steps[work.kernels.arange(len(steps)), work.frames * STEPS - 1] *= self._ends[1]
            return steps.reshape(len(steps), -1, HOP)

        steps = work.convolve(self._overlap_add, work.apply(to_complex, x, work=_STEP_WORK))
        return work.apply(to_frames, steps, shape=(1, 0))
