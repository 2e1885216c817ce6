"""A reload under Ray. The command reads the file, and every replica takes it or none does."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import RayError
from ray.serve.handle import DeploymentHandle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...errors import LegatoError
from ...session.messages import Fault
from ..config import Setup
from ..host.reloading import Reloader, Report, Target

log = logging.getLogger(__name__)


class Desk:
    """An actor beside the command. It has the settings in force, for replicas that start later.

    It also passes a replica's ``POST /v1/reload`` to the command, which no replica can call.
    """

    def __init__(self, setup: Setup) -> None:
        self._edition, self._setup = 0, setup
        self._published = asyncio.Condition()
        self._requests: asyncio.Queue[asyncio.Future[Report | Fault]] = asyncio.Queue()
        self._taken: list[asyncio.Future[Report | Fault]] = []

    async def publish(self, edition: int, setup: Setup) -> None:
        async with self._published:
            self._edition, self._setup = edition, setup
            self._published.notify_all()

    async def after(self, edition: int) -> tuple[int, Setup]:
        async with self._published:
            await self._published.wait_for(lambda: self._edition > edition)
            return self._edition, self._setup

    async def request(self) -> Report | Fault:
        self._requests.put_nowait(outcome := asyncio.get_running_loop().create_future())
        result: Report | Fault = await outcome
        return result

    async def take_requests(self) -> None:
        self._taken = [await self._requests.get()]
        self._taken += [self._requests.get_nowait() for _ in range(self._requests.qsize())]

    async def answer(self, outcome: Report | Fault) -> None:
        for each in self._taken:
            each.set_result(outcome)


@contextmanager
def open_desk(setup: Setup, reloader: Reloader) -> Iterator[Any]:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    desk: Any = ray.remote(Desk).options(num_cpus=0, scheduling_strategy=here).remote(setup)

    def relay() -> None:
        with suppress(RayError):  # The desk has closed.
            while True:
                ray.get(desk.take_requests.remote())
                ray.get(desk.answer.remote(reloader.request().result()))

    (thread := threading.Thread(target=relay, name="relay", daemon=True)).start()
    try:
        yield desk
    finally:
        ray.kill(desk)
        thread.join(1)  # Ray must not shut down under a call, but a reload need not be awaited.


class Replicas:
    """The ``Target`` of a cluster's command. Each attempt at a reload is a new edition."""

    def __init__(self, handle: DeploymentHandle[Any], desk: Any, setup: Setup) -> None:
        self._handle = handle
        self._desk = desk
        self._edition, self._setup = 0, setup

    def prepare(self, setup: Setup) -> Report:
        self._edition, self._setup = self._edition + 1, setup
        outcomes = self._tell_all("prepare", self._edition, setup)
        if failures := [each for each in outcomes if isinstance(each, BaseException)]:
            raise failures[0]
        report: Report = outcomes[0]
        return report

    def commit(self) -> None:
        ray.get(self._desk.publish.remote(self._edition, self._setup))
        self._tell_all("adopt", self._edition, self._setup)

    def settle(self) -> None:
        self._tell_all("settle")

    def _tell_all(self, method: str, *arguments: object) -> list[Any]:
        return self._handle.broadcast(method, *arguments).results(return_exceptions=True)


class Follower:
    """A replica's side. One that missed a reload, since it was starting, catches up by itself."""

    def __init__(self, target: Target, desk: Any, edition: int) -> None:
        # It could not take up the settings that the others have.
        self.is_behind = False
        self._target = target
        self._edition = self._prepared = edition
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, args=(desk,), name="follow", daemon=True).start()

    def prepare(self, edition: int, setup: Setup) -> Report | LegatoError:
        with self._lock:
            try:
                report = self._target.prepare(setup)
            except LegatoError as error:
                return error.with_traceback(None)  # Ray would wrap one that was raised.
            self._prepared = edition
            return report

    def adopt(self, edition: int, setup: Setup) -> None:
        with self._lock:
            if edition <= self._edition:
                return
            try:
                if self._prepared != edition:
                    self._target.prepare(setup)
                self._target.commit()
            except Exception:
                log.exception("this replica could not follow a reload, and will be replaced")
                self.is_behind = True
            self._edition = edition
            self._target.settle()

    def settle(self) -> None:
        with self._lock:
            self._prepared = self._edition
            self._target.settle()

    def _follow(self, desk: Any) -> None:
        with suppress(RayError):  # The command has ended.
            while True:
                self.adopt(*ray.get(desk.after.remote(self._edition)))
