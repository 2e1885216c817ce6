"""Waiting briefly, and in order, for something that another process may free."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable

from anyio.lowlevel import RunVar

from ..scheduling.tunables import MOST_WAITING

# Another process frees things unannounced, so the first in line looks this often.
POLL_SECONDS = 0.02


class Line:
    def __init__(self) -> None:
        self.length = 0
        # The lock is fair, and whoever holds it is first.
        self._front = asyncio.Lock()

    async def wait(self, enter: Callable[[], Awaitable[bool]], patience: float) -> bool:
        """Once first, try until it works. Say whether that was in time."""
        if self.length >= MOST_WAITING:
            return False
        self.length += 1
        try:
            async with asyncio.timeout(patience), self._front:
                while not await enter():  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            return False
        finally:
            self.length -= 1
        return True


class Lines:
    """A line for each name, on each event loop."""

    def __init__(self) -> None:
        self._lines: RunVar[dict[Hashable, Line] | None] = RunVar("lines", None)

    def __getitem__(self, name: Hashable) -> Line:
        if (lines := self._lines.get()) is None:
            self._lines.set(lines := defaultdict(Line))
        return lines[name]
