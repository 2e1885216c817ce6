"""For a model that samples its speech, and so now and then samples only silence."""

from collections.abc import Callable

from ..codecs.silence import OpeningSilence, SilenceLimit
from .base import Generation

# At one segment. Greedy sampling would repeat itself, and should get one.
TRIES = 3


class RetriedGeneration(Generation):
    """Its silences are limited, and it is made again if it holds no speech."""

    def __init__(self, sample_rate: int) -> None:
        Generation.__init__(self)
        self.opening = OpeningSilence(sample_rate)
        self.effects += self.opening, SilenceLimit(sample_rate)
        # Makes the next try, if one is left.
        self.again: Callable[[], Generation] | None = None

    @property
    def may_retry(self) -> bool:
        return not self.opening.has_speech

    def retry(self) -> Generation | None:
        return self.again() if self.again and not self.opening.has_speech else None
