"""Counts a team's streams, and keeps the tickets, for all replicas, which share no memory."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from cachetools import TTLCache
from ray.exceptions import RayError

from ...session.config import Team
from ...session.frontend.callers import Holdings
from ...session.frontend.quotas import Quotas
from ...session.messages import IssueTicket, RedeemTicket
from ...session.tickets import Tickets

log = logging.getLogger(__name__)

# A replica that has not reported for the longer time is dead, and its streams with it.
_REPORT_SECONDS, _FORGET_SECONDS = 2.0, 10.0
_MOST_REPLICAS = 4096


class Census:
    """An actor. Every report is whole, so one that restarts soon knows all again."""

    def __init__(self) -> None:
        self._open: TTLCache[str, Counter[str], float] = TTLCache(_MOST_REPLICAS, _FORGET_SECONDS)
        self._tickets = Tickets()

    def ticket(self, errand: IssueTicket | RedeemTicket) -> bool:
        return self._tickets.handle(errand)

    def report(self, replica: str, streams: Counter[str]) -> Counter[str]:
        """Take what a replica has open by team, and give what all have."""
        self._open[replica] = streams
        return sum(self._open.values(), Counter())


@contextmanager
def open_census() -> Iterator[Any]:
    census: Any = ray.remote(Census).options(num_cpus=0, max_restarts=-1).remote()
    try:
        yield census
    finally:
        ray.kill(census)


class ClusterQuotas(Quotas):
    """Make it on the replica's event loop. Only a team with a limit waits for the census."""

    def __init__(self, streams: Holdings, census: Any, replica: str) -> None:
        super().__init__(streams)
        self._census = census
        self._replica = replica
        self._own: Counter[str] = Counter()
        self._reporting = asyncio.get_running_loop().create_task(self._keep_reporting())

    def _add(self, team: Team, count: int) -> None:
        super()._add(team, count)
        self._own += Counter({team.name: count})
        if count < 0 and team.max_streams:
            self._report()

    async def _open_everywhere(self, team: Team) -> int:
        try:
            everywhere: Counter[str] = await self._report()
        except RayError as error:
            log.warning("counting only this replica's streams of %s: %s", team.name, error)
            return self._own[team.name]
        return everywhere[team.name]

    def _report(self) -> Any:
        return self._census.report.remote(self._replica, self._own)

    async def _keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            self._report()
