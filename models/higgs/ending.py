"""How a segment's audio ends: with context for the decoder, and a fade."""

import math

import numpy as np

from ...codecs.audio.pcm import Samples
from ...codecs.effects import Effect
from .rows import Ints

_FADE_SECONDS = 0.05


def fade_length(sample_rate: int) -> int:
    return round(_FADE_SECONDS * sample_rate)


def fade_out(samples: Samples, left: int, length: int) -> Samples:
    """Cut a piece of a clip that ends ``left`` samples on, and fade the clip's last ``length``."""
    kept, first = samples[: max(left, 0)].copy(), max(left - length, 0)
    kept[first:] *= np.arange(left - 1 - first, left - 1 - len(kept), -1, dtype=np.float32) / length
    return kept


class Ending(Effect):
    """The decoder reads ahead, and the zeros that it finds past the last frame come out as hiss.

    So that frame is repeated for it, and the samples of the repeats are dropped. Nothing is held
    back for the fade: the decoder is further behind than that until the last frame is known.
    """

    def __init__(self, sample_rate: int, hop: int, look_ahead: int) -> None:
        self._hop, self._repeats = hop, math.ceil(look_ahead / hop)
        self._fade = fade_length(sample_rate)
        self._shaped = 0
        self._length: int | None = None

    def settle(self, frames: int, last: Ints) -> Ints:
        """Take the segment's length and last frame. Return what the decoder gets after it."""
        self._length = frames * self._hop
        return last.repeat(self._repeats, 0)

    def push(self, samples: Samples, *, last: bool) -> Samples:
        first, self._shaped = self._shaped, self._shaped + len(samples)
        if self._length is None or self._shaped <= self._length - self._fade:
            return samples
        return fade_out(samples, self._length - first, self._fade)
