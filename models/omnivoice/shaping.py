"""The reference's output clean-up, as far as it can stream: silence, fades and level."""

import math

import numpy as np

from ...codecs.decoder import Samples
from ...codecs.effects import Effect

SILENCE_RMS = 10 ** (-50 / 20)
# Lengths in blocks of 10 ms.
_BLOCKS_A_SECOND = 100
_EDGE = 10  # the silence that is kept and faded at each end of a segment
_HALF_GAP = 50  # the silence kept on each side of a long pause
# A sound no longer than the first, with more silence after it than the second, is not speech.
_CLICK, _AFTER_CLICK = 5, 15
# Seconds. It only keeps a segment that starts or ends in mid-sound from clicking.
_SHORTEST_FADE = 0.005


class SilenceTrimmer(Effect):
    """Shortens silence, holding it back until it is known to be a pause or the end.

    The silence at each end is faded, and the speech is not. Clicks before the speech are dropped.
    """

    def __init__(self, sample_rate: int) -> None:
        self._block = sample_rate // _BLOCKS_A_SECOND
        self._partial: Samples = np.empty(0, np.float32)
        self._held: list[Samples] = []
        self._heard = False
        # Before the speech, in samples: what is held, and the latest sound's start and end.
        self._length, self._onset, self._sound_end = 0, 0, -math.inf

    def push(self, samples: Samples, *, last: bool) -> Samples:
        """Take more samples and return those that are certain to stay."""
        samples = np.concatenate([self._partial, samples])
        whole = len(samples) if last else len(samples) // self._block * self._block
        samples, self._partial = samples[:whole], samples[whole:]
        kept = [samples[:0]]
        for loud, run in self._runs(samples):
            if not self._heard:
                kept.append(self._open(run, loud=loud))
            elif loud:
                kept += [self._pause(), run]
            else:
                self._held.append(run)
        if last:
            tail = self._release()
            # A voice that never reaches the threshold is quiet, not absent: it is kept whole.
            kept.append(_rise(tail[: _EDGE * self._block][::-1])[::-1] if self._heard else tail)
        return np.concatenate(kept)

    def _runs(self, samples: Samples) -> list[tuple[bool, Samples]]:
        """Cut at each block where sound gives way to silence, or silence to sound."""
        if not len(samples):
            return []
        blocks = np.pad(samples, (0, -len(samples) % self._block)).reshape(-1, self._block)
        loud = np.square(blocks).mean(axis=1) >= SILENCE_RMS**2
        changes = np.flatnonzero(loud[1:] != loud[:-1]) + 1
        runs = np.split(samples, changes * self._block)
        return list(zip(loud[[0, *changes]], runs, strict=True))

    def _open(self, run: Samples, *, loud: bool) -> Samples:
        """Hold everything until a sound has lasted too long to be a click."""
        start, self._length = self._length, self._length + len(run)
        self._held.append(run)
        if loud:
            if start - self._sound_end > _AFTER_CLICK * self._block:
                self._onset = start
            self._sound_end = self._length
            self._heard = self._length - self._onset > _CLICK * self._block
        if not self._heard:
            return run[:0]
        before, speech = np.split(self._release(), [self._onset])
        return np.concatenate([_rise(before[-_EDGE * self._block :]), speech])

    def _pause(self) -> Samples:
        """What stays of the held silence, now that sound follows it."""
        silence, half = self._release(), _HALF_GAP * self._block
        if len(silence) > 2 * half:
            return np.concatenate([silence[:half], silence[-half:]])
        return silence

    def _release(self) -> Samples:
        held, self._held = self._held, []
        return np.concatenate([self._partial[:0], *held])


def _rise(samples: Samples) -> Samples:
    return samples * np.linspace(0, 1, len(samples), dtype=np.float32)


class Fader(Effect):
    """Briefly fades both ends of a segment, which means holding back one fade's length."""

    def __init__(self, sample_rate: int) -> None:
        self._ramp = np.linspace(0, 1, round(_SHORTEST_FADE * sample_rate), dtype=np.float32)
        self._rising = self._ramp
        self._held: Samples = np.empty(0, np.float32)

    def push(self, samples: Samples, *, last: bool) -> Samples:
        """Take more samples and return those that the closing fade cannot reach."""
        rise, self._rising = self._rising[: len(samples)], self._rising[len(samples) :]
        joined = np.concatenate([self._held, samples])
        joined[len(self._held) :][: len(rise)] *= rise
        ready = max(0, len(joined) - len(self._ramp))
        self._held = joined[ready:]
        if not last:
            return joined[:ready]
        joined[ready:] *= self._ramp[: len(self._held)][::-1]
        return joined
