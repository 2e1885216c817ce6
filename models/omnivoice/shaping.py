"""The reference's output clean-up, as far as it can stream: silence, fades and level."""

import numpy as np

from ...codecs.decoder import Samples
from ...codecs.effects import Effect

SILENCE_RMS = 10 ** (-50 / 20)
# Lengths in blocks of 10 ms.
_BLOCKS_A_SECOND = 100
_EDGE = 10  # the silence kept at each end of a segment, and the length of each fade
_HALF_GAP = 50  # the silence kept on each side of a long pause


class SilenceTrimmer(Effect):
    """Shortens silence, holding it back until it is known to be a pause or the end."""

    def __init__(self, sample_rate: int) -> None:
        self._block = sample_rate // _BLOCKS_A_SECOND
        self._partial: Samples = np.empty(0, np.float32)
        self._silence: list[Samples] = []
        self._heard = False

    def push(self, samples: Samples, *, last: bool) -> Samples:
        """Take more samples and return those that are certain to stay."""
        samples = np.concatenate([self._partial, samples])
        whole = len(samples) if last else len(samples) // self._block * self._block
        samples, self._partial = samples[:whole], samples[whole:]
        kept = [samples[:0]]
        for loud, run in self._runs(samples):
            if loud:
                kept += [self._release(), run]
                self._heard = True
            else:
                self._silence.append(run)
        if last and self._silence:
            tail = np.concatenate(self._silence)
            # A voice that never reaches the threshold is quiet, not absent: it is kept whole.
            kept.append(tail[: _EDGE * self._block] if self._heard else tail)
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

    def _release(self) -> Samples:
        """What stays of the held silence, now that sound follows it."""
        silence = np.concatenate([self._partial[:0], *self._silence])
        self._silence.clear()
        if not self._heard:
            return silence[-_EDGE * self._block :]
        half = _HALF_GAP * self._block
        if len(silence) > 2 * half:
            return np.concatenate([silence[:half], silence[-half:]])
        return silence


class Fader(Effect):
    """Fades both ends of a segment, which means holding back one fade's length."""

    def __init__(self, sample_rate: int) -> None:
        self._ramp = np.linspace(0, 1, _EDGE * sample_rate // _BLOCKS_A_SECOND, dtype=np.float32)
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
