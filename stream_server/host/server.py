"""The app on uvicorn, with the Wyoming listener beside it and a drain before it stops."""

import logging
import math
import socket
import ssl
import sys
import time
from collections.abc import Callable
from functools import partial
from types import FrameType

import anyio
import anyio.to_thread
import uvicorn
from starlette.types import ASGIApp

from ...session.frontend.front_end import FrontEnd
from ...session.lineup import Lineup
from ..config import ServerConfig
from ..drivers.drain import Drain
from ..drivers.wyoming import serve_wyoming
from ..tally import Tally
from .app import create_app, switch_app
from .http_protocol import HttpProtocol, Lobby
from .listener import ListenError, Sockets, has_undelivered, load_certificate, widen_send_buffer
from .websocket_protocol import WebSocketProtocol

log = logging.getLogger(__name__)

_PING_SECONDS = 20.0
_POLL_SECONDS = 0.05
# What sockets get after the drain to take their last bytes.
_CLOSE_SECONDS = 2


class Server(uvicorn.Server):
    """Serves on sockets that are listening. It ends after a drain, or when the engine has."""

    def __init__(
        self,
        front_end: FrontEnd,
        config: ServerConfig,
        tally: Tally,
        sockets: Sockets,
        on_ready: Callable[[], None],
    ) -> None:
        self._app = app = create_app(front_end, config, tally)
        self._tls = load_certificate(config)
        if self._tls:
            # OpenSSL calls this in every handshake, even one that names no server.
            self._tls.sni_callback = lambda peer, *_: setattr(peer, "context", self._tls)
        self._drain: Drain = app.state.drain
        super().__init__(_uvicorn_config(app, config, self._drain, self._tls))
        self._front_end = front_end
        self._config = config
        self._tally = tally
        self._sockets = sockets
        self._on_ready = on_ready
        self._deadline: float | None = None

    def switch(self, lineup: Lineup, config: ServerConfig) -> None:
        """Put a reload in force. Connections that are open keep their certificate."""
        switch_app(self._app, lineup, config)
        try:
            self._tls = load_certificate(config)
        except ListenError as error:  # The file has changed again since the reload checked it.
            log.error("the earlier certificate stays in use: %s", error)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([self._sockets.http])

    async def main_loop(self) -> None:
        async with anyio.create_task_group() as tasks:
            if wyoming := self._sockets.wyoming:
                tasks.start_soon(
                    serve_wyoming, self._front_end, self._config, self._tally, self._drain, wyoming
                )
            tasks.start_soon(self._exit_after_drain)
            if sys.platform != "linux":  # whose kernel does this
                tasks.start_soon(self._drop_peers_that_never_read)
            self._on_ready()
            await super().main_loop()
            tasks.cancel_scope.cancel()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """The first signal starts the drain and a second one ends it."""
        grace = self._config.grace_seconds if self._deadline is None else 0
        self._deadline = time.perf_counter() + grace

    async def _exit_after_drain(self) -> None:
        # Polled, since a signal handler may have interrupted the loop or the holder of a lock.
        while self._deadline is None and not self._front_end.closed:  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)
        self._drain.begun.set()
        log.info("draining", extra={"fields": {"streams": self._front_end.active}})
        while self._is_speaking() and self._may_go_on():  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)
        log.info("stopping", extra={"fields": {"streams_cut": self._front_end.active}})
        # This fails what is still open, so each caller is told in its dialect before the close.
        await anyio.to_thread.run_sync(self._front_end.close)
        # A slow reader's error lies behind its audio. The kernel delivers both after the exit.
        http = (each.transport.get_extra_info("socket") for each in self.server_state.connections)
        for sock in filter(None, [*http, *self._drain.sockets]):
            widen_send_buffer(sock)
        with anyio.move_on_after(_CLOSE_SECONDS):
            while self._is_speaking():  # noqa: ASYNC110
                await anyio.sleep(_POLL_SECONDS)
        self.should_exit = True

    async def _drop_peers_that_never_read(self) -> None:
        """A connection that has been closed stays until its peer has taken the last bytes."""
        connections = self.server_state.connections
        while True:
            closing = {each for each in connections if each.transport.is_closing()}
            await anyio.sleep(self._config.limits.idle_seconds)
            for each in closing & connections:
                each.transport.abort()

    def _may_go_on(self) -> bool:
        return time.perf_counter() < (self._deadline or 0) and not self._front_end.closed

    def _is_speaking(self) -> bool:
        transports = (connection.transport for connection in self.server_state.connections)
        has_callers = self._drain.callers > 0 or self._front_end.active > 0
        return has_callers or any(map(has_undelivered, transports))


def _uvicorn_config(
    app: ASGIApp, config: ServerConfig, drain: Drain, tls: ssl.SSLContext | None
) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=partial(HttpProtocol, Lobby(config.limits), drain),  # type: ignore[arg-type]
        ws=WebSocketProtocol,
        loop=f"{__package__}.windows_loop:new_loop" if sys.platform == "win32" else "auto",
        # Above the limit, so that a dialect can refuse a large message in its own words.
        ws_max_size=4 * config.limits.message_bytes,
        # Pings keep proxies and NATs from dropping a quiet socket. A late pong is no fault: it
        # waits behind all the audio that a client playing in real time has yet to read.
        ws_ping_interval=_PING_SECONDS,
        ws_ping_timeout=None,
        # The extra second covers the loop's own delay in reading a head that came at once.
        timeout_keep_alive=math.ceil(config.limits.request_seconds) + 1,
        timeout_graceful_shutdown=_CLOSE_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        lifespan="off",
        server_header=False,
        access_log=False,
        log_config=None,
        log_level=logging.WARNING,
    )
