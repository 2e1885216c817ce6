"""What is done to a segment's samples once they are decoded, such as gain, fades and trimming."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from .decoder import Samples


class Effect(ABC):
    """It serves one segment, and gives the same samples however they are chunked."""

    # It has cut the segment short, so no more of it needs to be generated.
    has_cut = False

    @abstractmethod
    def push(self, samples: Samples, *, last: bool) -> Samples:
        """Take the next samples, and return those that are now final."""


def apply_effects(effects: Iterable[Effect], samples: Samples, *, last: bool) -> Samples:
    for effect in effects:
        samples = effect.push(samples, last=last)
    return samples


class Gain(Effect):
    def __init__(self, factor: float) -> None:
        self._factor = factor

    def push(self, samples: Samples, *, last: bool) -> Samples:
        return samples * self._factor


class Crop(Effect):
    """Keeps the segment's samples ``first:stop``."""

    def __init__(self, first: int, stop: int) -> None:
        self._first, self._stop = first, stop

    def push(self, samples: Samples, *, last: bool) -> Samples:
        first, stop = self._first, self._stop
        self._first, self._stop = max(first - len(samples), 0), max(stop - len(samples), 0)
        return samples[first:stop]
