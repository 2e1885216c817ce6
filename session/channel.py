"""The two bounded queues between an utterance's event loop and the engine's thread."""

import asyncio
import contextlib
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from enum import Enum

from ..errors import LegatoError, TooLargeError
from .events import Audio, Event

# Characters that may wait to be spoken: some three hours of speech.
MAX_TEXT = 200_000
# Seconds of unread audio at which the engine stops decoding for a reader.
MAX_UNREAD = 4.0
_MAX_UNREAD_EVENTS = 256


class Mark(Enum):
    """A place in the text that is answered once the speech before it is out."""

    FLUSH = "flush"
    END = "end"


class Channel:
    """Text goes in and events come out. No method blocks for longer than a few instructions."""

    def __init__(self, sample_rate: int) -> None:
        self._lock = threading.Lock()
        self._text: deque[str | Mark] = deque()
        self._taken = 0  # of the first fragment
        self._events: deque[Event | LegatoError] = deque()
        self._unread = 0
        self._max_unread = MAX_UNREAD * sample_rate
        self._waiter: asyncio.Future[None] | None = None
        self.chars = 0
        self.first_text_at: float | None = None
        self.last_text_at = 0.0
        self.full = False
        self.closed = False

    @property
    def has_text(self) -> bool:
        return bool(self._text)

    def send(self, item: str | Mark) -> None:
        size = len(item) if isinstance(item, str) else 0
        with self._lock:
            if self.chars + size > MAX_TEXT or len(self._text) > 2 * MAX_TEXT:
                raise TooLargeError(
                    f"at most {MAX_TEXT:,} characters may wait to be spoken, and this text was "
                    "dropped; send it in parts as the audio arrives"
                )
            self.chars += size
            self.last_text_at = time.monotonic()
            if size:
                self.first_text_at = self.first_text_at or self.last_text_at
            self._text.append(item)

    def take(self, most: int) -> str | Mark:
        """Remove the next mark, or up to ``most`` characters of the text before it."""
        with self._lock:
            if self._text and isinstance(mark := self._text[0], Mark):
                self._text.popleft()
                return mark
            text = ""
            while len(text) < most and self._text and isinstance(head := self._text[0], str):
                part = head[self._taken : self._taken + most - len(text)]
                text += part
                self._taken += len(part)
                if self._taken == len(head):
                    self._text.popleft()
                    self._taken = 0
            self.chars -= len(text)
            return text

    def put(self, event: Event | LegatoError) -> None:
        """Queue an event. Its reader sleeps on until ``wake`` is called."""
        with self._lock:
            if not self.closed:
                self._events.append(event)
                self._count(event.samples if isinstance(event, Audio) else 0)

    def get(self) -> tuple[Event | LegatoError | None, bool]:
        """Remove the next event, if any, and say whether that made room in a full queue."""
        with self._lock:
            if not self._events:
                return None, False
            event, was_full = self._events.popleft(), self.full
            self._count(-event.samples if isinstance(event, Audio) else 0)
            return event, was_full and not self.full

    async def wait(self) -> None:
        """Return when there is an event or the channel is closed."""
        with self._lock:
            if self._events or self.closed:
                return
            waiter = self._waiter = asyncio.get_running_loop().create_future()
        await waiter

    def close(self) -> None:
        """Drop what is queued, both ways."""
        with self._lock:
            self.closed = True
            self._text.clear()
            self._events.clear()
            self.chars = 0
        wake([self])

    def release_waiter(self) -> asyncio.Future[None] | None:
        if not self._events and not self.closed:
            return None
        with self._lock:
            waiter, self._waiter = self._waiter, None
            return waiter

    def _count(self, samples: int) -> None:
        self._unread += samples
        self.full = self._unread >= self._max_unread or len(self._events) >= _MAX_UNREAD_EVENTS


def wake(channels: Iterable[Channel]) -> None:
    """Wake the readers that have something to read, with one call to each event loop."""
    waiters: dict[asyncio.AbstractEventLoop, list[asyncio.Future[None]]] = defaultdict(list)
    for channel in channels:
        if waiter := channel.release_waiter():
            waiters[waiter.get_loop()].append(waiter)
    for loop, futures in waiters.items():
        with contextlib.suppress(RuntimeError):  # a closed loop has no readers left
            loop.call_soon_threadsafe(_resolve, futures)


def _resolve(futures: list[asyncio.Future[None]]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
