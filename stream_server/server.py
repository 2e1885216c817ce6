"""The app on uvicorn, with the Wyoming listener beside it and a drain before it stops."""

import logging
import socket
import time
from collections.abc import Callable
from types import FrameType

import uvicorn

from ..session.service import Service
from .access import is_loopback
from .app import create_app
from .config import ServerConfig
from .listener import cannot_listen, url_of

log = logging.getLogger(__name__)

_PING_SECONDS = 20.0
# What sockets get after the drain to take their last bytes.
_CLOSE_SECONDS = 2


class Server(uvicorn.Server):
    """Run it with ``run([listener])``. It does not close the service."""

    def __init__(
        self,
        service: Service,
        config: ServerConfig,
        wyoming: socket.socket | None,
        on_ready: Callable[[str], None],
    ) -> None:
        super().__init__(_uvicorn_config(service, config))
        self._on_ready = on_ready
        self._wyoming = wyoming
        self._service = service
        self._config = config
        self._deadline: float | None = None
        self._draining = False

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        config = self._config
        try:
            await super().startup(sockets)
        except OSError as error:  # Another process took the port while the models loaded.
            raise cannot_listen(config.host, config.port, error) from None
        if config.api_key is None and not is_loopback(config.host):
            log.warning("anyone who can reach this machine may use the server; see --api-key")
        port = self.servers[0].sockets[0].getsockname()[1]
        self._on_ready(url_of(config.host, port, tls=config.tls_cert is not None))

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """The first signal starts the drain and a second one ends it."""
        grace = self._config.grace_seconds if self._deadline is None else 0
        self._deadline = time.monotonic() + grace

    async def on_tick(self, counter: int) -> bool:
        if self._deadline is not None and self._drained(self._deadline):
            return True
        return await super().on_tick(counter)

    def _drained(self, deadline: float) -> bool:
        # Not in the signal handler, which may have interrupted the holder of a lock.
        if not self._draining:
            self._draining = True
            self._service.stop_admitting()
            log.info("draining", extra={"fields": {"streams": self._service.active}})
        if self._service.active and time.monotonic() < deadline:
            return False
        log.info("stopping", extra={"fields": {"streams_cut": self._service.active}})
        return True


def _uvicorn_config(service: Service, config: ServerConfig) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(service, config),
        ws="websockets-sansio",
        # Above the limit, so that a dialect can refuse a large message in its own words.
        ws_max_size=4 * config.limits.message_bytes,
        # Audio hardly compresses, and zlib would run on the event loop.
        ws_per_message_deflate=False,
        # Pings keep proxies and NATs from dropping a quiet socket. A late pong is no fault: it
        # waits behind all the audio that a client playing in real time has yet to read.
        ws_ping_interval=_PING_SECONDS,
        ws_ping_timeout=None,
        # Longer than the 60 s for which load balancers reuse a connection.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_CLOSE_SECONDS,
        ssl_certfile=config.tls_cert,
        ssl_keyfile=config.tls_key,
        lifespan="off",
        server_header=False,
        access_log=False,
        log_config=None,
        log_level=logging.WARNING,
    )
