"""A real server on a free loopback port, in a thread."""

import threading
from contextlib import contextmanager

from legato.stream_server.config import ServerConfig
from legato.stream_server.host.listener import Sockets, open_listener
from legato.stream_server.host.server import Server
from legato.stream_server.tally import Tally


@contextmanager
def running(service, config=None):
    """Yield the base URL, http://127.0.0.1:port (https with TLS). The service stays open."""
    config = config or ServerConfig()
    ready = threading.Event()
    with open_listener(config, port=0) as listener:
        sockets = Sockets(listener)
        url = sockets.listen(config)
        server = Server(service, config, Tally(), sockets, on_ready=ready.set)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            assert ready.wait(60), "the server did not start"
            yield url
        finally:
            server.should_exit = True
            thread.join(30)
            assert not thread.is_alive(), "the server did not stop"
