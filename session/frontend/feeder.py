"""Turns an utterance's text into cues, off the event loop and no faster than they are needed."""

import asyncio
import time
from concurrent.futures import Executor
from contextlib import suppress

from .script import Cue, Script
from .styling import Stylist
from .unspoken import Mark, Unspoken

# Characters cut at a time, so that one caller's book does not hold up the others.
_SLICE = 400
# Work that gave nothing to say is followed by a rest so many times as long. Speech is paced by
# its listener, and this paces a text of nothing but markup.
_REST = 4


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

    @property
    def has_work(self) -> bool:
        return self._working or bool(self.unspoken or self._script.upcoming)

    def add(self, item: str | Mark) -> None:
        self.unspoken.add(item)
        self._arrived.set()

    async def next(self) -> Cue | Mark:
        upcoming = self._script.upcoming
        while True:
            if upcoming and isinstance(mark := upcoming[0], Mark):
                upcoming.popleft()
                if mark is Mark.END:
                    self._script.check_ending()
                return mark
            if not upcoming:
                await self._wait_for_text()
            if style := self._script.new_style:
                self._script.restyle(style, *await self._stylist.settings(style))
            if cue := await self._work(None if upcoming else self.unspoken.take(_SLICE)):
                return cue

    async def _wait_for_text(self) -> None:
        """Return when there is more, or when the caller has paused for long enough."""
        if self.unspoken:
            return
        self._arrived.clear()
        self._owed_rest, patience = 0.0, self._script.patience
        if patience is not None:
            patience += self.unspoken.last_text_at - time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._arrived.wait()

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
        started = time.monotonic()
        cue, spent = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        self.seconds += time.monotonic() - started
        self._working = False
        if cue is None or cue.prompt is None:
            self._owed_rest += _REST * spent
        return cue
