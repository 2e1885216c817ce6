"""How many streams an accelerator's step may hold, and what each of them costs it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from .rate import Rate

# Of the time that a frame lasts and a lone stream's turn leaves over, a crowd may use this share.
# Those in a step then gain on their listeners quickly, so their chunks soon grow to a cheap size.
_SPARE_SHARE = 0.3
_FEWEST, _AT_FIRST = 16, 128
# How far one turn moves the smoothed figures, and the width.
_SMOOTHING, _GAIN = 1 / 8, 1 / 32
# A higher cost is believed within seconds. A lower one may be the cheap end of a burst, or first
# segments whose dearer sequels are still to come, so it takes a minute.
_SHORT_MEMORY, _LONG_MEMORY = 6.0, 60.0
# A bad spell must wear off, or too few might be admitted for a step ever to fill again.
_RECOVERY = 15.0
# A rehearsal has no sockets, and no later segments with a voice in their prompts.
_UNREHEARSED = 1.6
# Newcomers who have waited this long for a place in a step are a backlog.
_LONGEST_WAIT = 1.0
# What a turn has shown is still true for this long after it.
_RECENT = 0.25


class Turn(NamedTuple):
    """A whole turn of the engine that held a step."""

    seconds: float
    served: int
    audio: float
    # The step had no room for another stream.
    full: bool
    # How long the first newcomer that it left out has waited.
    waited: float = 0.0


@dataclass(slots=True)
class Crowd:
    """Everyone in a step waits for all of it, so its size has to be held. Times are in seconds."""

    # The audio that a step adds to each of its streams, if the model goes frame by frame.
    frame: float | None = None
    _width: float = _AT_FIRST
    _turn: float = 0.0
    _served: float = 0.0
    _lone_turn: float | None = None
    # A small batch takes nearly as long as a large one, so only full steps are measured.
    _lately: Rate = field(default_factory=lambda: Rate(memory=_SHORT_MEMORY))
    _usually: Rate = field(default_factory=lambda: Rate(memory=_LONG_MEMORY))
    _rehearsed: float = 0.0
    _full_at: float = -math.inf
    _busy_at: float = -math.inf
    _backlog_at: float = -math.inf

    @property
    def width(self) -> int | None:
        """The streams that a step may hold. ``None`` leaves it to the model."""
        return round(self._width) if self.frame else None

    def is_busy(self, now: float) -> bool:
        """Whether steps of frames are full, or as slow as they may be."""
        return now < self._busy_at + _RECENT

    def has_backlog(self, now: float) -> bool:
        return now < self._backlog_at + _RECENT

    def cost(self, now: float) -> float:
        """The engine's seconds for each second of audio."""
        usual = min(self._usually.value, self._rehearsed)
        kept = math.exp(-max(now - self._full_at, 0.0) / _RECOVERY)
        return usual + kept * max(self._lately.value - usual, 0.0)

    def settle_alone(self) -> None:
        """The latest turns were those of one stream."""
        self._lone_turn = self._turn
        for rate in (self._lately, self._usually):
            rate.assume(0.0)

    def settle_full(self) -> None:
        """The turns so far were those of an ordinary crowd, which has now gone."""
        self._rehearsed = _UNREHEARSED * self._usually.value
        for rate in (self._lately, self._usually):
            rate.assume(self._rehearsed)
        self._full_at = self._busy_at = self._backlog_at = -math.inf

    def note(self, turn: Turn, now: float) -> None:
        if turn.full:
            if turn.waited > _LONGEST_WAIT:
                self._backlog_at = now
            if now - turn.seconds > self._full_at + _RECENT:
                self._lately.assume(self.cost(now))
            for rate in (self._lately, self._usually):
                rate.add(turn.seconds, turn.audio)
            self._full_at = now
        if self.frame:
            self._steer(turn, self.frame, now)

    def _steer(self, turn: Turn, frame: float, now: float) -> None:
        # One pause of the whole process says nothing about the width.
        self._turn += _SMOOTHING * (min(turn.seconds, 2 * frame) - self._turn)
        self._served += _SMOOTHING * (turn.served - self._served)
        if self._lone_turn is None or self._lone_turn >= frame:
            return
        goal = self._lone_turn + _SPARE_SHARE * (frame - self._lone_turn)
        if turn.full or self._turn > goal:
            self._busy_at = now
            # A crowd's time comes on top of a lone stream's. Far from the goal that is no guide.
            room, used = goal - self._lone_turn, self._turn - self._lone_turn
            fitting = max(self._served * (room / used if 2 * used > room else 2), _FEWEST)
            self._width += _GAIN * (fitting - self._width)
