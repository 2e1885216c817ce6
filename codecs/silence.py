"""What is done when the model generates silence, before its speech or after it."""

import numpy as np

from .decoder import Samples
from .effects import Effect

_SILENCE = 10 ** (-55 / 20)
# In seconds: the longest silence, what is played of one that opens a segment, and the least sound
# that is speech and not a click.
_LONGEST, _OPENING, _SPEECH = 4, 0.5, 0.05


class OpeningSilence(Effect):
    """Shortens the silence before a segment's speech, and cuts the segment if none comes.

    It holds nothing back, so an ordinary segment is heard as soon as it is decoded.
    """

    def __init__(self, sample_rate: int) -> None:
        self._longest = _LONGEST * sample_rate
        self._played, self._speech = round(_OPENING * sample_rate), round(_SPEECH * sample_rate)
        # Samples so far, those that were not silent, and the place of the latest of those.
        self._seen, self._sounds, self._latest = 0, 0, -1
        self.has_speech = False

    def push(self, samples: Samples, *, last: bool) -> Samples:
        if self.has_speech:
            return samples
        # Nearly every segment speaks before any silence could be too long, so nothing is dropped.
        early = samples[: max(self._played - self._seen, 0)]
        if self._sounds + np.count_nonzero(np.abs(early) > _SILENCE) >= self._speech:
            self.has_speech = True
            return samples
        places = self._seen + np.arange(len(samples))
        sounds = np.abs(samples) > _SILENCE
        latest = np.maximum.accumulate(np.where(sounds, places, self._latest))
        in_time = places < self._longest
        spoke = self._sounds + np.cumsum(sounds & in_time) >= self._speech
        self._seen, self._sounds = (
            self._seen + len(samples),
            self._sounds + int(sounds[in_time].sum()),
        )
        self._latest = int(latest.max(initial=self._latest))
        # A segment may be capped so low that it has no room for as much sound.
        self.has_speech = bool(spoke.any()) or (last and 2 * self._sounds > self._seen)
        self.has_cut = not self.has_speech and (last or self._seen >= self._longest)
        return samples[spoke | (in_time & (places - latest <= self._played))]


class SilenceLimit(Effect):
    """Cuts after four seconds of silence."""

    def __init__(self, sample_rate: int) -> None:
        self._longest = _LONGEST * sample_rate
        self._quiet = 0  # samples since the last sound

    def push(self, samples: Samples, *, last: bool) -> Samples:
        allowed = self._allow(samples)
        self.has_cut |= allowed < len(samples)
        return samples[:allowed]

    def _allow(self, samples: Samples) -> int:
        """How many of the next samples come before the cut."""
        fits = 0 < len(samples) <= self._longest - self._quiet
        if fits and abs(samples[-1]) > _SILENCE:
            self._quiet = 0  # nearly every chunk ends this way, and needs no pass over it
            return len(samples)
        allowed = 0
        # No piece is long enough to hide a whole silence between two sounds.
        while allowed < len(samples) and self._quiet < self._longest:
            piece = samples[allowed : allowed + self._longest - self._quiet]
            allowed += len(piece)
            sounds = np.abs(piece[::-1]) > _SILENCE
            latest = int(sounds.argmax())
            self._quiet = latest if sounds[latest] else self._quiet + len(piece)
        return allowed
