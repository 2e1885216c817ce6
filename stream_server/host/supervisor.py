"""Runs a loaded service until it is told to stop, with its front ends here or in workers."""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from ...errors import LegatoError
from ...runtime.devices.cores import usable_cores
from ...session.frontend.stats import Stats
from ...session.lineup import Lineup
from ...session.link import SocketLink, socket_pair
from ...session.service import Service
from ..config import ServerConfig, Setup
from ..tally import Tally
from .access import is_loopback
from .discovery import discoverable
from .listener import Sockets
from .process import tune_process
from .reloading import Reloader, ServiceTarget
from .server import Server
from .signals import STOPS
from .worker import Kit, work

log = logging.getLogger(__name__)

# A fork would copy the engine's memory and its locks, and CUDA does not survive one.
_SPAWN = multiprocessing.get_context("spawn")
_POLL_SECONDS = 0.05
# What workers get, once their streams have been cut, to tell their callers and go.
_EXIT_SECONDS = 5.0
# A worker that takes longer to follow a reload is stuck, and is replaced.
_SWITCH_SECONDS = 120.0


def serve(
    service: Service,
    setup: Setup,
    sockets: Sockets,
    reloader: Reloader,
    on_ready: Callable[[str], None],
) -> None:
    """Call ``on_ready`` with the URL once callers are served. Raise if the engine dies."""
    config, workers = setup.server, setup.flags["workers"]
    if workers is None:
        workers = default_workers(service.engine.device.partition(":")[0], usable_cores())
    service.bound_memory()
    url = sockets.listen(config)
    if not (config.api_key or setup.service.teams or is_loopback(config.host)):
        log.warning("anyone who can reach this machine may use the server; see --api-key")
    tune_process()
    service.errands.reload = reloader.request

    def ready() -> None:
        if sockets.wyoming and not config.no_zeroconf:
            stack.enter_context(discoverable(sockets.wyoming))
        on_ready(url)

    with ExitStack() as stack:
        if workers:
            logs = setup.flags["log_format"], setup.flags["log_level"]
            shared = Stats(workers), Tally(workers)
            kit = Kit(service.lineup, service.config, config, logs, sockets, *shared)
            supervisor = _Supervisor(service, kit, workers)
            reloader.start(ServiceTarget(service, supervisor.switch), setup)
            supervisor.run(ready)
        else:
            server = Server(service, config, Tally(), sockets, ready)
            reloader.start(ServiceTarget(service, server.switch), setup)
            server.run()
    if service.engine_lost:
        raise LegatoError("the engine has stopped, for the cause logged above; start it again")


def default_workers(device: str, cores: int) -> int:
    """A GPU's engine needs one core to itself. A CPU's needs them all, and feeds fewer sockets."""
    return min(max(cores // 2, 1) if device == "cuda" else cores // 16, 8)


@dataclass(slots=True)
class _Worker:
    process: BaseProcess
    # It sends here once, when it is serving. It drains when this is closed.
    leash: "Connection[Any, Any]"
    # It is sent each reload here, and answers when it has switched.
    reloads: "Connection[Any, Any]"
    is_starting: bool = True


class _Supervisor:
    """Keeps each row of the ledgers staffed with a worker."""

    def __init__(self, service: Service, kit: Kit, count: int) -> None:
        self._service = service
        self._kit = kit
        self._count = count
        self._workers: dict[int, _Worker] = {}
        self._signals = 0
        # So that a new worker either starts with a reload's kit, or is sent the reload.
        self._starting = threading.Lock()

    def run(self, on_ready: Callable[[], None]) -> None:
        for number in STOPS:
            signal.signal(number, self._count_signal)
        try:
            self._start_all()
            if self._may_go_on():
                on_ready()
            while self._may_go_on():
                for row in self._watch():
                    self._replace(row)
            self._drain()
        finally:
            self._stop()

    def switch(self, lineup: Lineup, config: ServerConfig) -> None:
        """Put a reload in force in every worker. Another thread calls this."""
        with self._starting:
            self._kit = self._kit._replace(lineup=lineup, server=config)
            workers = list(self._workers.values())
        self._service.switch(lineup)
        for worker in workers:
            with suppress(OSError):  # It has died, and its successor will have the new kit.
                worker.reloads.send((lineup, config))
        for worker in workers:
            with suppress(OSError, EOFError):
                if worker.reloads.poll(_SWITCH_SECONDS):
                    worker.reloads.recv()
                else:
                    worker.process.kill()

    def _count_signal(self, *_: object) -> None:
        self._signals += 1

    def _may_go_on(self) -> bool:
        return not (self._signals or self._service.closed)

    def _start_all(self) -> None:
        for row in range(self._count):
            self._start(row)
        while any(worker.is_starting for worker in self._workers.values()) and self._may_go_on():
            if self._watch() and self._may_go_on():
                raise LegatoError("a worker did not start; see the log above, or use --workers 0")

    def _start(self, row: int) -> None:
        (near, far), (leash, collar) = socket_pair(), _SPAWN.Pipe()
        reloads, followed = _SPAWN.Pipe()
        # Each end must be held by one process alone, so that its death closes it.
        with self._starting, far, collar, followed:
            process = _SPAWN.Process(target=work, args=(self._kit, row, far, collar, followed))
            process.start()
            self._workers[row] = _Worker(process, leash, reloads)
            self._service.attach(SocketLink(near), self._kit.lineup)

    def _watch(self) -> list[int]:
        """Wait a moment, note who has become ready, and return the rows of the dead."""
        # On Windows, waiting on the workers themselves fails at Ctrl-C, and beyond 63 of them.
        time.sleep(_POLL_SECONDS)
        for worker in self._workers.values():
            with suppress(EOFError, OSError):  # It has died.
                if worker.is_starting and worker.leash.poll():
                    worker.leash.recv()
                    worker.is_starting = False
        return [row for row, worker in self._workers.items() if not worker.process.is_alive()]

    def _replace(self, row: int) -> None:
        dead = self._workers[row]
        self._kit.stats.vacate(row)
        self._kit.tally.vacate(row)
        if dead.is_starting:
            time.sleep(1)  # One that cannot start must not take a core by trying.
        if self._may_go_on():
            fields = {"pid": dead.process.pid, "exit_code": dead.process.exitcode}
            log.error("a worker has died, and is being replaced", extra={"fields": fields})
            self._start(row)

    def _drain(self) -> None:
        """The workers keep the grace period themselves. A second signal ends it."""
        for worker in self._workers.values() if self._signals else ():
            worker.is_starting = False
            worker.leash.close()
        deadline = time.perf_counter() + self._kit.server.grace_seconds + _EXIT_SECONDS
        while self._workers and self._signals == 1 and not self._service.closed:
            for row in self._watch():
                del self._workers[row]
            if time.perf_counter() > deadline:
                return

    def _stop(self) -> None:
        self._service.close()
        deadline = time.perf_counter() + _EXIT_SECONDS
        for worker in self._workers.values():
            worker.process.join(max(deadline - time.perf_counter(), 0))
            worker.process.kill()
            worker.process.join()
