"""What a segment is generated from."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

from ..description import Reference
from .rows import Ints


@dataclass(frozen=True, slots=True)
class Prompt:
    tokens: Ints  # [length, codebooks]
    # The first ``shared`` tokens depend only on the voice, which ``voice`` names.
    voice: Hashable = None
    shared: int = 0


class Layout(ABC):
    """One version's prompt layout."""

    tags: re.Pattern[str] | None

    @abstractmethod
    def voice(self, reference: Reference | None) -> Ints:
        """The tokens that come before the segment's own."""

    @abstractmethod
    def segment(self, text: str) -> Ints:
        """The tokens from there to the first row that is drawn."""

    @abstractmethod
    def speed_tag(self, speed: float) -> str:
        """What to put before each segment's text."""
