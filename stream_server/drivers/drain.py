"""A server's last stretch, in which it takes no new callers and sees its present ones out."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import OverloadedError
from ...session.frontend.stats import Stats


class Drain:
    def __init__(self) -> None:
        self.begun = asyncio.Event()
        # The sockets and requests that may still be spoken to.
        self.callers = 0
        # Those of their sockets that the HTTP server does not know of.
        self.sockets: set[socket.socket] = set()

    @contextmanager
    def attending(self, stats: Stats, team: str | None, *sockets: socket.socket) -> Iterator[None]:
        """Have the drain wait for a caller, or refuse one that comes after it has begun."""
        if self.begun.is_set():
            stats.usage.of("", team).add("refused")  # It has not chosen a model yet.
            raise OverloadedError("the server is shutting down; retry, or use another")
        self.callers += 1
        self.sockets.update(sockets)
        try:
            yield
        finally:
            self.callers -= 1
            self.sockets.difference_update(sockets)
