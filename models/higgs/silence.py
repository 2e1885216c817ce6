"""Ends a segment whose model has stopped speaking but not stopped generating."""

import numpy as np

from ...codecs.decoder import Samples
from ...codecs.effects import Effect

_SECONDS = 4
_SPEECH = 10 ** (-25 / 20)
_SILENCE = 10 ** (-55 / 20)


class SilenceLimit(Effect):
    """Cuts once speech has been followed by four seconds of silence, however it is chunked."""

    def __init__(self, sample_rate: int) -> None:
        self._longest = _SECONDS * sample_rate
        self._spoke = False
        self._quiet = 0  # samples since the last sound

    def push(self, samples: Samples, *, last: bool) -> Samples:
        allowed = self.allow(samples)
        self.has_cut |= allowed < len(samples)
        return samples[:allowed]

    def allow(self, samples: Samples) -> int:
        """How many of the next samples come before the cut."""
        fits = 0 < len(samples) <= self._longest - self._quiet
        if self._spoke and fits and abs(samples[-1]) > _SILENCE:
            self._quiet = 0  # nearly every chunk ends this way, and needs no pass over it
            return len(samples)
        allowed = 0
        # No piece is long enough to hide a whole silence between two sounds.
        while allowed < len(samples) and self._quiet < self._longest:
            levels = np.abs(samples[allowed : allowed + self._longest - self._quiet])
            allowed += len(levels)
            self._spoke = self._spoke or bool(levels.max() >= _SPEECH)
            if self._spoke:
                sounds = levels[::-1] > _SILENCE
                latest = int(sounds.argmax())
                self._quiet = latest if sounds[latest] else self._quiet + len(levels)
        return allowed
