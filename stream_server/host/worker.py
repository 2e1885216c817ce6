"""A front end in a process of its own. It imports no torch."""

import asyncio
import os
import signal
import socket
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, NamedTuple

from ...session.config import ServiceConfig
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.rehearsal import rehearse_text
from ...session.frontend.stats import Stats
from ...session.lineup import Lineup
from ...session.link import SocketLink
from ..config import ServerConfig
from ..tally import Tally
from .listener import Sockets
from .logs import LogFormat, configure_logs
from .process import tune_process
from .server import Server


class Kit(NamedTuple):
    """What every worker of a server is started with."""

    lineup: Lineup
    service: ServiceConfig
    server: ServerConfig
    logs: tuple[LogFormat, str]
    sockets: Sockets
    stats: Stats
    tally: Tally


def work(kit: Kit, row: int, engine: socket.socket, ready: "Connection[Any, Any]") -> None:
    """Serve until a drain is over or the engine has gone."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))  # It has no callers yet.
    configure_logs(*kit.logs)
    kit.stats.use_row(row)
    kit.tally.use_row(row)
    front_end = FrontEnd(kit.lineup, kit.service, SocketLink(engine), kit.stats)
    asyncio.run(rehearse_text(front_end, front_end.models))
    server = _Server(front_end, kit.server, kit.tally, kit.sockets, lambda: ready.send(row))
    tune_process()
    server.run()


class _Server(Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """One Ctrl-C comes twice, from the terminal and the supervisor, so none ends the drain."""
        if self._deadline is None:
            super().handle_exit(sig, frame)
