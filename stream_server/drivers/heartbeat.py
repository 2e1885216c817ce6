"""Tells a client that its speech is still coming."""

import asyncio
from collections.abc import Callable

# Pipecat gives a turn up after 3 s with no audio message, and LiveKit after 10 s.
QUIET_SECONDS = 2.0
_RETRY_SECONDS = 0.1


class Heartbeat:
    """Calls ``beat`` when a turn has been quiet too long, and again until it returns true."""

    def __init__(self, beat: Callable[[], bool]) -> None:
        self._beat = beat
        self._loop = asyncio.get_running_loop()
        self.postpone()
        self._timer = self._loop.call_at(self._due, self._check)

    def postpone(self) -> None:
        """Audio has been sent."""
        self._due = self._loop.time() + QUIET_SECONDS

    def stop(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        now = self._loop.time()
        if now >= self._due and self._beat():
            self.postpone()
        self._timer = self._loop.call_at(max(self._due, now + _RETRY_SECONDS), self._check)
