"""The messages that a connection has committed to sending, in order."""

import time
from collections import deque
from collections.abc import Awaitable, Callable

import anyio

from ...errors import LegatoError
from ..dialects.base import Close, Frame, Messages


class Outbox:
    """``put`` never blocks, so a peer that stops reading can still be heard.

    Producers keep the queue short by waiting for ``drained`` before they make more.
    """

    def __init__(self, on_error: Callable[[LegatoError], None]) -> None:
        self._on_error = on_error
        self.last_sent = time.perf_counter()
        self.closing = False
        self._queue: deque[Frame | Close] = deque()
        self._filled = anyio.Event()
        self._emptied = anyio.Event()

    def __len__(self) -> int:
        return len(self._queue)

    def put(self, messages: Messages) -> None:
        if messages and not self.closing:
            self._queue.extend(messages)
            self.closing = isinstance(messages[-1], Close)
            self._filled.set()

    def put_error(self, error: LegatoError, messages: Messages) -> None:
        """Put the messages that tell of an error, which the operator then hears of too."""
        if not self.closing:
            self._on_error(error)
            self.put(messages)

    async def drained(self) -> None:
        if self._queue:
            await self._emptied.wait()

    async def deliver(self, send: Callable[[Frame], Awaitable[None]]) -> Close:
        """Send messages until a ``Close`` comes up, and return that."""
        while True:
            await self._filled.wait()
            while self._queue:
                if isinstance(message := self._queue[0], Close):
                    return message
                await send(message)
                self._queue.popleft()
                self.last_sent = time.perf_counter()
            self._emptied.set()
            self._filled, self._emptied = anyio.Event(), anyio.Event()
