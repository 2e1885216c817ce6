"""What a caller is warned of."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Ignored:
    """A control in the text was not honoured. Each kind is told of once in an utterance."""

    control: str
    reason: str
