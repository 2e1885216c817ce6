"""A real server on a free loopback port, in a thread."""

import threading
from concurrent.futures import Future
from contextlib import contextmanager

from legato.stream_server.config import ServerConfig
from legato.stream_server.host.listener import open_listener
from legato.stream_server.host.server import Server


@contextmanager
def running(service, config=None):
    """Yield the base URL, http://127.0.0.1:port (https with TLS). The service stays open."""
    config = config or ServerConfig()
    url = Future()
    with open_listener(config, port=0) as listener:
        server = Server(service, config, listener, wyoming=None, on_ready=url.set_result)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield url.result(timeout=60)
        finally:
            server.should_exit = True
            thread.join(30)
            assert not thread.is_alive(), "the server did not stop"
