"""One stream as a policy sees it. Every quantity is in seconds."""

import math
from collections import deque
from dataclasses import dataclass, field

from .tunables import MARGIN, SMALL_CHUNK


@dataclass(slots=True, eq=False)
class Job:
    """A segment, from when its prompt comes until it has all been decoded."""

    # How long it will last, judged by its text, and the silence before it that is yet to be played.
    length: float
    pause: float
    # The seconds of the model's audio that are heard in one.
    haste: float = 1.0
    # The engine's time that its first samples needed, and the audio that it has given so far.
    spent: float = 0.0
    audio: float = 0.0

    @property
    def made(self) -> float:
        """The audio that the model has to make for it, judged by its text."""
        return self.length * self.haste


@dataclass(slots=True, eq=False)
class Lane:
    """A listener, and what could be done for them."""

    model: int
    # What the caller gets at a time, if they have fixed it. Less than that is not heard yet.
    chunk: float = 0.0
    # How much longer it counts as having waited, among those who hear silence.
    head_start: float = 0.0
    # Audio that a chunk could hold now, and whether waiting would bring more.
    ready: float = 0.0
    growing: bool = False
    # For a decoder that needs a whole segment: the audio's worth of chunks that will give nothing
    # yet, and how much of that the latest one did.
    owed: float = 0.0
    prepared: float = 0.0
    # Whether a generator step is wanted, and whether its segment has been begun.
    wants_step: bool = False
    begun: bool = False
    # Audio that is generated but not decoded, as it will be heard.
    undecoded: float = 0.0
    # That of its next segment to be heard.
    haste: float = 1.0
    # When the listener runs out of audio; for one who has none, since when they have waited.
    dry_at: float = -math.inf
    playing: bool = False
    late: bool = False
    # The time of its steps since the last that gave audio.
    invested: float = 0.0
    # The steps that it has had as a newcomer, until they are counted.
    opening_steps: int = 0
    # Its segments in order, and whether another's text is on its way.
    jobs: deque[Job] = field(default_factory=deque)
    expects: bool = False
    # The one that is being generated, unless it has frames that could be decoded already.
    awaited: Job | None = None
    # Whether its chunks are held back until the policy releases them, and their audio so far.
    holds: bool = False
    held: float = 0.0
    # When its listener's silence began, or will begin.
    silent_at: float = 0.0

    @property
    def lasts_until(self) -> float:
        """When the listener would run out if nothing more were generated."""
        return self.dry_at + self.undecoded

    @property
    def is_silent(self) -> bool:
        """Whether its listener is a newcomer, or hears a gap."""
        return self.late or not self.playing

    def lead(self, now: float) -> float:
        """The audio that the listener has in hand, decoded or not."""
        return self.lasts_until - now if self.playing else 0.0

    def resume(self, now: float) -> None:
        """There is work again after a wait for text or for the reader, which was no underrun."""
        if self.dry_at < now + MARGIN:
            self.playing = self.late = False
            self.silent_at = self.dry_at = max(self.dry_at, now)

    def play(self, seconds: float, now: float) -> None:
        """Hand the listener a chunk."""
        self.late = self.playing and now > self.dry_at
        self.silent_at = self.dry_at = max(self.dry_at, now) + seconds
        self.playing = True

    def go_without(self, now: float) -> None:
        """A chunk was empty. One who hears silence must not be the longest waiting for ever."""
        if self.owed and not self.prepared:
            return  # It was left out of the decoder's run, and keeps its place in line.
        if not self.playing or (self.owed and now > self.dry_at):
            self.late, self.dry_at = self.playing, now

    def rank(self, horizon: float, ahead: float = 0.0) -> tuple[float, float]:
        """The order of work that is needed ``ahead`` after the listener's audio runs out.

        Someone who hears silence already has no deadline to miss. Ranking them at ``horizon`` keeps
        a burst of newcomers, or one hopeless stream, from opening gaps in the others.
        Among those, the longest wait goes first, and steps that gave nothing count against it.
        """
        deadline = self.dry_at + ahead
        if deadline > horizon or self.is_silent:
            deadline = max(deadline - self.chunk, horizon)
        return deadline, self.dry_at + 2 * self.invested - self.head_start

    def is_due(self, at: float, first: float, longest: float) -> bool:
        """Whether to decode now, if the chance after this one brings audio ``at`` that time.

        Frames that come one by one gather until they would double what the listener has in hand.
        """
        if not self.ready or not self.growing:
            return bool(self.ready)
        slack = self.dry_at - self.chunk - at
        # Single frames for all who are behind would keep them behind, so theirs gather too.
        enough = max(slack, min(at - self.dry_at, SMALL_CHUNK)) if self.playing else first
        return self.ready >= min(enough * self.haste, longest)
