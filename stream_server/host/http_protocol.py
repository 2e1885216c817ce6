"""uvicorn's HTTP protocol, with bounds on the sockets that hold no place under the limit."""

import asyncio
import sys
from collections import OrderedDict
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from ..config import Limits
from ..drivers.drain import Drain
from .guard import holds_place

# Sockets kept beyond the connection limit: new ones, idle ones, and those slow to send or read.
_SPARE_SOCKETS = 2048
# How long a client may leave replies unread once it has already asked for more.
_PIPELINE_SECONDS = 10.0
# One packet can ask for thousands of replies, so only this many sockets may pipeline at a time.
_PIPELINING_SOCKETS = 8
_PROXY_HEADERS = (b"x-forwarded-for", b"x-forwarded-proto", b"x-real-ip", b"forwarded", b"via")


class Lobby:
    """One process's HTTP sockets, oldest first. A newcomer is let in by closing an old one."""

    def __init__(self, limits: Limits) -> None:
        self._most_sockets = limits.connections + _SPARE_SOCKETS
        self._sockets: OrderedDict[HttpProtocol, None] = OrderedDict()
        self.pipelining: set[HttpProtocol] = set()

    def renew(self, protocol: "HttpProtocol") -> None:
        self._sockets[protocol] = None
        self._sockets.move_to_end(protocol)

    def leave(self, protocol: "HttpProtocol") -> None:
        self._sockets.pop(protocol, None)
        self.pipelining.discard(protocol)

    def make_room(self, open_sockets: int) -> None:
        # A quarter of the file descriptors is left for models, voices and phonemisers.
        if open_sockets <= min(self._most_sockets, _file_limit() * 3 // 4):
            return
        for _ in range(len(self._sockets)):
            oldest, _ = self._sockets.popitem(last=False)
            if not oldest.is_being_served:
                oldest.transport.abort()
                return
            self.renew(oldest)


class HttpProtocol(H11Protocol):
    """Closes sockets that send no request, or that keep asking and never read."""

    def __init__(self, lobby: Lobby, drain: Drain, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._lobby = lobby
        self._drain = drain
        self._unread_timer: asyncio.TimerHandle | None = None

    @property
    def is_being_served(self) -> bool:
        return self.cycle is not None and holds_place(self.cycle.scope)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._lobby.make_room(len(self.connections))
        self._lobby.renew(self)
        # uvicorn starts this timer only after a response.
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def connection_lost(self, exc: Exception | None) -> None:
        self._lobby.leave(self)
        self._stop_unread_timer()
        self._unset_keepalive_if_required()  # After a reset, uvicorn's would keep the buffers.
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """uvicorn stops the timer at the first byte. Here only a whole request head stops it."""
        self.conn.receive_data(data)
        self.handle_events()

    def handle_websocket_upgrade(self, event: Any) -> None:
        # By default a proxy hands a refusal to its client, but tries elsewhere after a hang-up.
        if self._drain.begun.is_set() and any(name in _PROXY_HEADERS for name, _ in self.headers):
            self.transport.close()
            return
        self._lobby.leave(self)
        self._stop_unread_timer()
        super().handle_websocket_upgrade(event)

    def on_response_complete(self) -> None:
        self._lobby.renew(self)
        self._lobby.pipelining.discard(self)
        if not self.cycle.more_body and self.conn.trailing_data[0]:
            if len(self._lobby.pipelining) < _PIPELINING_SOCKETS:
                self._lobby.pipelining.add(self)
            else:
                self.transport.close()  # RFC 9112, 9.3.2: the client must be ready to ask again.
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._unread_timer = self.loop.call_later(_PIPELINE_SECONDS, self._drop_if_pipelining)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_unread_timer()

    def _drop_if_pipelining(self) -> None:
        # A reply in one piece is written without a wait, unless earlier ones fill the buffer.
        if not (self.cycle.response_complete or self.is_being_served):
            self.transport.abort()

    def _stop_unread_timer(self) -> None:
        if self._unread_timer is not None:
            self._unread_timer.cancel()


def _file_limit() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit
