"""A Wyoming listener on a free loopback port, on the test's own event loop."""

import socket
from contextlib import asynccontextmanager

import anyio

from legato.stream_server.config import ServerConfig
from legato.stream_server.drivers.drain import Drain
from legato.stream_server.drivers.wyoming import serve_wyoming
from legato.stream_server.tally import Tally


@asynccontextmanager
async def listening(service, limits):
    """Yield the port."""
    with socket.create_server(("127.0.0.1", 0)) as sock:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(
                serve_wyoming, service, ServerConfig(limits=limits), Tally(), Drain(), sock
            )
            yield sock.getsockname()[1]
            tasks.cancel_scope.cancel()
