"""What a service has done, for whoever exports metrics."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(slots=True)
class Stats:
    """Counts of utterances since start-up. They only grow."""

    opened: int = 0
    completed: int = 0
    refused: int = 0
    cancelled: int = 0
    failed: int = 0
    truncated: int = 0
    # Chunks that came too late for a listener with no buffer, while text and reader were ready.
    underruns: int = 0
    audio_seconds: float = 0.0
    # Each is called on the engine's thread with a stage's name and its seconds.
    observers: list[Callable[[str, float], None]] = field(default_factory=list)

    def observe(self, stage: str, seconds: float) -> None:
        for observer in self.observers:
            observer(stage, seconds)
