"""Lets utterances in as far as the engine's published room allows. A refusal never reaches it."""

import asyncio
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from anyio.lowlevel import RunVar

from ...errors import OverloadedError
from ..messages import Room
from ..scheduling.tunables import LOAD_LIMIT, MOST_WAITING, PATIENCE, UNDER_WAY_ALLOWANCE
from .stats import Stats

# Room may be made by another process, so the first in line looks for it this often.
_POLL_SECONDS = 0.02
# Listeners fall idle by the passing of time alone.
_RECOUNT_SECONDS = 0.1


class Claimant(Protocol):
    """Any thread may ask these."""

    @property
    def model(self) -> int: ...

    @property
    def is_starting(self) -> bool: ...

    def is_listening(self, now: float) -> bool: ...


@dataclass(slots=True)
class _Line:
    """Utterances that wait for room. The lock is fair, and whoever holds it is first."""

    front: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0


class Admission:
    """Keeps this front end's levels in ``stats``, and admits by the totals of all front ends."""

    def __init__(self, stats: Stats, models: int, max_streams: int | None) -> None:
        self.rooms: Sequence[Room] = [Room(0.0, math.inf)] * models
        # Why nobody is admitted any more.
        self.closed: str | None = None
        self._stats = stats
        self._max_streams = max_streams
        self._lock = threading.Lock()
        self._admitted: set[Claimant] = set()
        self._starting: set[Claimant] = set()
        self._listening: list[set[Claimant]] = [set() for _ in range(models)]
        self._recounting = False
        # For new conversations, and for those under way.
        self._lines: RunVar[tuple[_Line, _Line] | None] = RunVar("lines", None)

    def __len__(self) -> int:
        return len(self._admitted)

    @property
    def utilization(self) -> float:
        """What the listeners need of the engine, where 1 is all that it admits.

        This is not how busy the engine is: one fast reader keeps it busy.
        """
        listeners = (self._stats.total(f"listening {n}") for n in range(len(self.rooms)))
        load = sum(room.share * count for room, count in zip(self.rooms, listeners, strict=True))
        return load / LOAD_LIMIT

    async def admit(self, claimant: Claimant, *, under_way: bool) -> None:
        """Wait briefly for room, or raise. Each kind is served in order, those under way first."""
        if (lines := self._lines.get()) is None:
            self._lines.set(lines := (_Line(), _Line()))
        line = lines[under_way]

        def enter() -> bool:
            if self.closed:
                raise OverloadedError(self.closed)
            return (under_way or not lines[True].length) and self._enter(claimant, under_way)

        if not line.length and enter():
            return
        if line.length >= MOST_WAITING:
            raise self._refusal()
        line.length += 1
        try:
            async with asyncio.timeout(PATIENCE), line.front:
                while not enter():  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise self._refusal() from None
        finally:
            line.length -= 1

    def started(self, claimant: Claimant) -> None:
        with self._lock:
            self._starting.discard(claimant)
            self._publish()

    def release(self, claimant: Claimant) -> None:
        with self._lock:
            self._leave(claimant)

    def _enter(self, claimant: Claimant, under_way: bool) -> bool:
        with self._lock:
            # Counted before the check, so two front ends that race cannot both take the last place.
            for claimants in self._claims(claimant):
                claimants.add(claimant)
            self._publish()
            if not self._fits(claimant.model, UNDER_WAY_ALLOWANCE if under_way else 1.0):
                self._leave(claimant)
                return False
            if not self._recounting:
                self._recounting = True
                threading.Thread(target=self._recount, name="recount", daemon=True).start()
            return True

    def _fits(self, model: int, allowance: float) -> bool:
        if self._max_streams is not None:
            return self._stats.total("active") <= self._max_streams
        room, utilization = self.rooms[model], self.utilization
        if utilization <= room.share / LOAD_LIMIT and room.share:
            return True  # A lone caller is served, however slow the model.
        return utilization <= allowance and self._stats.total("starting") <= allowance * room.starts

    def _leave(self, claimant: Claimant) -> None:
        for claimants in self._claims(claimant):
            claimants.discard(claimant)
        self._publish()

    def _claims(self, claimant: Claimant) -> tuple[set[Claimant], ...]:
        return self._admitted, self._starting, self._listening[claimant.model]

    def _recount(self) -> None:
        while True:
            time.sleep(_RECOUNT_SECONDS)
            with self._lock:
                now = time.monotonic()
                self._starting = {each for each in self._admitted if each.is_starting}
                self._listening = [set() for _ in self._listening]
                for claimant in self._admitted:
                    if claimant.is_listening(now):
                        self._listening[claimant.model].add(claimant)
                self._publish()
                if not self._admitted:
                    self._recounting = False
                    return

    def _publish(self) -> None:
        self._stats.put("active", len(self._admitted))
        self._stats.put("starting", len(self._starting))
        for model, claimants in enumerate(self._listening):
            self._stats.put(f"listening {model}", len(claimants))

    def _refusal(self) -> OverloadedError:
        if self._max_streams is None:
            problem = "the server is full: another stream would cause gaps"
        else:
            problem = f"the server is at its limit of {self._max_streams} streams"
        return OverloadedError(f"{problem}; retry in a second")
