"""Turns an utterance's text into cues, off the event loop and no faster than they are needed."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Executor

import anyio

from ..scheduling.tunables import UNFINISHED_WAIT
from .script import Cue, Script
from .styling import Stylist
from .unspoken import Mark, Unspoken

# Characters cut at a time, so that one caller's book does not hold up the others.
_SLICE = 400
# Work that gave nothing to say is followed by a rest so many times as long. Speech is paced by
# its listener, and this paces a text of nothing but markup.
_REST = 4
# No voice is more than so many times as quick as the usual one.
_QUICKEST = 2
# Seconds that are allowed for any segment to reach its listener. But a sentence waits at least the
# second figure for the next, so that text which is typed quickly is always cut alike.
_START, _SHORTEST_HOLD = 0.4, 0.15


class Feeder:
    def __init__(self, script: Script, stylist: Stylist, threads: Executor) -> None:
        self.unspoken = Unspoken()
        # The time that its work has taken.
        self.seconds = 0.0
        self._script = script
        self._stylist = stylist
        self._threads = threads
        self._arrived = asyncio.Event()
        self._working = False
        self._owed_rest = 0.0
        # The seconds that the latest cue lasts at least, and when those before it may be over.
        self._given = self._plays_until = 0.0
        self._held_at: float | None = None

    @property
    def has_work(self) -> bool:
        return self._working or bool(self.unspoken) or not self._script.is_empty

    @property
    def is_in_sentence(self) -> bool:
        """Whether the caller has sent part of a sentence, and has not paused since."""
        return self._script.patience is not None

    def add(self, item: str | Mark) -> None:
        self.unspoken.add(item)
        self._arrived.set()

    async def next(self, dry_at: Callable[[], float]) -> Cue | Mark:
        """``dry_at`` tells when the listener runs out of the audio that has come."""
        script = self._script
        # It is first asked again when the first audio comes, or sooner, which is on the safe side.
        self._plays_until = max(self._plays_until, time.perf_counter()) + self._given
        self._given = 0.0
        while not (mark := script.take_mark()):
            if script.needs_text:
                await self._wait_for_text(dry_at)
            if style := script.new_style:
                script.restyle(style, *await self._stylist.settings(style))
            if cue := await self._work(self.unspoken.take(_SLICE) if script.needs_text else None):
                self._given = cue.is_whole * cue.length / _QUICKEST
                self._held_at = None
                return cue
        if mark is Mark.END:
            script.check_ending()
        return mark

    async def _wait_for_text(self, dry_at: Callable[[], float]) -> None:
        """Return when there is more, when the caller has paused, or when held speech is due."""
        while not self.unspoken:
            self._arrived.clear()
            self._owed_rest, now, patience = 0.0, time.perf_counter(), self._script.patience
            idle_at = math.inf if patience is None else self.unspoken.last_text_at + patience
            if now >= idle_at:
                return
            if now >= (due_at := self._due_at(now, dry_at())):
                self._script.stall()
                return
            with anyio.move_on_after(min(idle_at, due_at) - now):
                await self._arrived.wait()

    def _due_at(self, now: float, dry_at: float) -> float:
        """When sentences that are held back must go to the model, for the listener to hear no gap.

        Not all the audio may have come yet, so its least length is also judged from the text.
        A segment that has been begun is due to be ended, since the model holds memory for it.
        """
        if self._script.is_in_segment:
            return self.unspoken.last_text_at + UNFINISHED_WAIT
        if (work := self._script.held_work) is None:
            return math.inf
        self._held_at = self._held_at or now
        dry_at = max(self._plays_until, dry_at)
        return max(dry_at - work - _START, self._held_at + _SHORTEST_HOLD)

    async def _work(self, more: tuple[str, Mark | None] | None) -> Cue | None:
        def work() -> tuple[Cue | None, float]:
            started = time.thread_time()
            if more:
                self._script.cut(*more)
            return self._script.next_cue(), time.thread_time() - started

        self._working = True
        if self._owed_rest > 0.005:  # A timer could not keep a shorter one.
            await asyncio.sleep(self._owed_rest)
            self._owed_rest = 0.0
        started = time.perf_counter()
        cue, spent = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        self.seconds += time.perf_counter() - started
        self._working = False
        if cue is None or cue.prompt is None:
            self._owed_rest += _REST * spent
        return cue
