"""Where a version puts the voice and the text among its structural tokens."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from .rows import Ints


class Prefill(NamedTuple):
    """All that is fed before a segment's first row is sampled."""

    tokens: Ints  # [length, codebooks]
    # The first ``shared`` tokens depend only on the voice and the scene. ``prefix`` is their bytes.
    shared: int
    prefix: bytes


class Layout(ABC):
    """One version's prompt layout. Text reaches it as the ids of a ``HiggsPrompt``."""

    @abstractmethod
    def opening(self, system: Sequence[int]) -> Ints:
        """The tokens that come first."""

    @abstractmethod
    def reference(self, transcript: Sequence[int], codes: Ints) -> Ints:
        """The tokens that show the model a voice."""

    @abstractmethod
    def segment(self, text: Sequence[int]) -> Ints:
        """The tokens that come last, before the first row that is sampled."""
