"""A short stop of the engine between two rounds, for which its listeners are made ready."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..scheduling.lane import Lane

# Newcomers wait while listeners get ahead, so on a full machine that is given up after this long.
PATIENCE = 1.0


@dataclass(slots=True)
class Intermission:
    """Another thread has the device from ``begun`` until it sets ``over``."""

    # The audio that each listener should have in hand.
    seconds: float
    asked_at: float
    begun: threading.Event = field(default_factory=threading.Event)
    over: threading.Event = field(default_factory=threading.Event)

    def may_begin(self, listeners: Iterable[Lane], now: float) -> bool:
        are_ahead = all(lane.dry_at > now + self.seconds for lane in listeners)
        return are_ahead or now > self.asked_at + PATIENCE

    def sit_out(self) -> None:
        self.begun.set()
        self.over.wait()
