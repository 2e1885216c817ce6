"""How work reaches the engine's thread: from other threads, and from sockets that it reads."""

import selectors
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..link import Reader, read_on_a_thread, socket_pair

_BELL_BYTES = 4096


class Inbox:
    """A thread for each socket would take a tenth of a busy engine's time, for the GIL alone."""

    def __init__(self) -> None:
        self._work: deque[Callable[[], object]] = deque()
        self._bell, self._button = socket_pair()
        self._button.setblocking(False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._bell, selectors.EVENT_READ)

    def put(self, work: Callable[[], object]) -> None:
        """Any thread may."""
        self._work.append(work)
        with suppress(OSError):  # It is ringing already, or nobody is left to hear.
            self._button.send(b"!")

    def watch(self, reader: Reader) -> None:
        """Read from it whenever it has something. Any thread may ask."""
        self.put(partial(self._selector.register, reader, selectors.EVENT_READ, reader))

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep until there is something to do, or for so long. Return whether there is."""
        return bool(self._work or self._selector.select(seconds))

    def serve(self) -> None:
        """Do what has come so far."""
        for key, _ in self._selector.select(0):
            if key.data is None:
                self._bell.recv(_BELL_BYTES)
            elif not key.data.read():
                self._selector.unregister(key.data)
                key.data.close()
        for _ in range(len(self._work)):
            self._work.popleft()()

    def close(self) -> None:
        """Sockets are still read until their other ends hang up, which others wait to hear."""
        for key in self._selector.get_map().values():
            if key.data:
                read_on_a_thread(key.data)
        self._selector.close()
        self._bell.close()
        self._button.close()
