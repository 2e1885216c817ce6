"""A server in a thread that can be told to stop, as a signal tells a real one."""

import signal
from contextlib import contextmanager
from types import SimpleNamespace

from threaded import in_thread
from tone import ToneModel, tone_service

from legato.stream_server.config import ServerConfig
from legato.stream_server.host.listener import Sockets, open_listener
from legato.stream_server.host.server import Server
from legato.stream_server.tally import Tally


@contextmanager
def stoppable(**settings):
    config, model = ServerConfig(**settings), ToneModel()
    with tone_service(model, max_streams=16) as service, open_listener(config, 0) as listener:
        sockets = Sockets(listener)
        url = sockets.listen(config)
        server = Server(service, config, Tally(), sockets, on_ready=lambda: None)
        with in_thread(server):
            yield SimpleNamespace(
                url=url,
                model=model,
                service=service,
                stop=lambda: server.handle_exit(signal.SIGTERM, None),
                is_draining=server._drain.begun.is_set,
                callers=lambda: server._drain.callers,
                has_stopped=lambda: server.should_exit,
            )
