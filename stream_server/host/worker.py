"""A front end in a process of its own. It imports no torch."""

import asyncio
import logging
import signal
import socket
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from types import FrameType
from typing import Any, NamedTuple

from ...session.config import ServiceConfig
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.rehearsal import rehearse_text
from ...session.frontend.stats import Stats
from ...session.lineup import Lineup
from ...session.link import SocketLink
from ..config import ServerConfig
from ..console import write_utf8
from ..tally import Tally
from .listener import Sockets
from .logs import LogFormat, configure_logs
from .process import tune_process
from .server import Server
from .signals import exit_at_a_stop, stop_when

log = logging.getLogger(__name__)


class Kit(NamedTuple):
    """What every worker of a server is started with."""

    lineup: Lineup
    service: ServiceConfig
    server: ServerConfig
    logs: tuple[LogFormat, str]
    sockets: Sockets
    stats: Stats
    tally: Tally


def work(
    kit: Kit,
    row: int,
    engine: socket.socket,
    leash: "Connection[Any, Any]",
    reloads: "Connection[Any, Any]",
) -> None:
    """Serve until a drain is over or the engine has gone."""
    exit_at_a_stop()  # It has no callers yet.
    stop_when(lambda: wait([leash]))
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The supervisor gets it too, and reloads all.
    write_utf8()
    configure_logs(*kit.logs)
    kit.stats.use_row(row)
    kit.tally.use_row(row)
    front_end = FrontEnd(kit.lineup, kit.service, SocketLink(engine), kit.stats)
    asyncio.run(rehearse_text(front_end, front_end.models))
    server = _Server(front_end, kit.server, kit.tally, kit.sockets, lambda: _report(leash))
    tune_process()
    arguments = reloads, front_end, server
    threading.Thread(target=_follow, args=arguments, name="reload", daemon=True).start()
    server.run()


def _report(leash: "Connection[Any, Any]") -> None:
    with suppress(OSError):  # It is being stopped already.
        leash.send(None)


def _follow(reloads: "Connection[Any, Any]", front_end: FrontEnd, server: Server) -> None:
    with suppress(EOFError, OSError):  # The supervisor has gone.
        while True:
            lineup, config = reloads.recv()
            known = {model.number for model in front_end.models}
            new = [model for model in lineup.models if model.number not in known]
            try:
                asyncio.run(rehearse_text(front_end, new))
            except Exception:  # It worked in the engine's process, and workers must not differ.
                log.exception("a worker could not warm up a new model's text side")
            server.switch(lineup, config)
            reloads.send(None)


class _Server(Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """One Ctrl-C comes twice, from the terminal and the supervisor, so none ends the drain."""
        if self._deadline is None:
            super().handle_exit(sig, frame)
