"""A real server on a free loopback port, in a thread."""

from contextlib import contextmanager

from threaded import in_thread

from legato.stream_server.config import ServerConfig
from legato.stream_server.host.listener import Sockets, open_listener
from legato.stream_server.host.server import Server
from legato.stream_server.tally import Tally


@contextmanager
def running(service, config=None):
    """Yield the base URL, http://127.0.0.1:port (https with TLS). The service stays open."""
    config = config or ServerConfig()
    with open_listener(config, port=0) as listener:
        sockets = Sockets(listener)
        url = sockets.listen(config)
        with in_thread(Server(service, config, Tally(), sockets, on_ready=lambda: None)):
            yield url
