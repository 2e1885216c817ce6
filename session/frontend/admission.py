"""Gives utterances places as far as the engine's published capacity allows, and shares them fairly.

The engine is given work only for an utterance that holds a place, so a refusal never reaches it.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from ...errors import OverloadedError
from ..messages import MOST_MODELS, Capacity
from ..scheduling.tunables import HEAD_START, LOAD_LIMIT, PATIENCE, UNDER_WAY_ALLOWANCE
from .callers import Caller
from .line import Lines
from .settings import Demand
from .stats import Stats

# Listeners fall idle by the passing of time alone, and other processes claim places unannounced.
_RECOUNT_SECONDS = 0.1
# Refusals come in bursts. The server counts as full for this long after one, so a scrape sees it.
_FULL_SECONDS = 3.0


class Claimant(Protocol):
    """Any thread may use these."""

    @property
    def caller(self) -> Caller: ...

    @property
    def dry_at(self) -> float: ...

    @property
    def is_starting(self) -> bool: ...

    def is_listening(self, now: float) -> bool: ...

    def lose_place(self) -> None: ...


class Admission:
    """Keeps this front end's levels in ``stats``, and admits by the totals of all front ends."""

    def __init__(self, stats: Stats, max_streams: int | None) -> None:
        # By the models' numbers.
        self.capacities: Sequence[Capacity] = [Capacity(0.0, math.inf)] * MOST_MODELS
        # Why nobody is admitted any more.
        self.closed: str | None = None
        self._stats = stats
        self._max_streams = max_streams
        self._lock = threading.Lock()
        self._open: set[Claimant] = set()
        # Those that hold a place, with what each is counted as.
        self._places: dict[Claimant, Demand] = {}
        # Those whose place went to another caller.
        self._paused: set[Claimant] = set()
        self._starting: set[Claimant] = set()
        # By model, and each with its haste.
        self._listening: dict[int, dict[Claimant, float]] = defaultdict(dict)
        self._recounting = False
        # Those in line, by their teams.
        self._waiting: dict[str | None, set[Claimant]] = defaultdict(set)
        # Each team has one for new conversations, and one for those under way.
        self._lines = Lines()

    def __len__(self) -> int:
        return len(self._open)

    @property
    def utilization(self) -> float:
        """How full the server is. It is 1 or more while callers are refused, for whatever limit.

        This is not how busy the engine is: one fast reader keeps it busy.
        """
        places = self._stats.total("places")
        is_full = places > 0 and time.perf_counter() < self._stats.most("full until")
        return max(self._load, places / (self._max_streams or math.inf), float(is_full))

    async def admit(self, claimant: Claimant, demand: Demand, *, under_way: bool) -> None:
        """Wait briefly for a place, or raise.

        A free place goes to the team that holds fewest, and there to its first in line, those
        under way first. One with less than its fair share waits for nobody: it takes a place.
        """
        team = claimant.caller.team
        line, ahead = self._lines[team, under_way], self._lines[team, True]

        async def enter(*, is_first: bool = True) -> bool:
            if self.closed:
                raise OverloadedError(self.closed)
            is_next = is_first and (under_way or not ahead.length)
            allowance = UNDER_WAY_ALLOWANCE if under_way else 1.0
            return self._enter(claimant, demand, allowance, is_next=is_next)

        if await enter(is_first=not line.length):
            return
        with self._lock:
            self._waiting[team].add(claimant)
        try:
            if not await line.wait(enter, PATIENCE):
                raise self._refuse()
        finally:
            with self._lock:
                self._waiting[team].discard(claimant)

    def covers(self, claimant: Claimant, demand: Demand) -> bool:
        """Whether it has a place that will do for this too."""
        with self._lock:
            if (counted := self._places.get(claimant)) is None:
                return False
            if self._share(demand) <= self._share(counted):
                return True
            if self._max_streams is not None:
                self._count(claimant, demand)
            return self._max_streams is not None

    def head_start(self, caller: Caller) -> float:
        return HEAD_START if self._stats.places.is_behind(caller.team) else 0

    def started(self, claimant: Claimant) -> None:
        with self._lock:
            self._starting.discard(claimant)
            self._publish()

    def give_up_place(self, claimant: Claimant) -> None:
        with self._lock:
            self._count(claimant, None)

    def release(self, claimant: Claimant) -> None:
        """It has ended."""
        with self._lock:
            self._open.discard(claimant)
            self._paused.discard(claimant)
            self._count(claimant, None)

    @property
    def _load(self) -> float:
        """What the listeners need of the engine, where 1 is all that it admits."""
        load = sum(
            capacity.share * self._stats.total(f"listening {model}")
            for model, capacity in enumerate(self.capacities)
        )
        return load / LOAD_LIMIT

    def _enter(
        self, claimant: Claimant, demand: Demand, allowance: float, *, is_next: bool
    ) -> bool:
        with self._lock:
            # A pause makes no room to start, so that limit neither causes one nor prolongs it.
            take = partial(self._take_free_room, claimant, demand, allowance)
            is_next = is_next and not self._poorer_team_waits(claimant.caller.team)
            if not (is_next and take(limit_starts=claimant not in self._paused)):
                if (rival := self._rival_of(claimant.caller)) is None:
                    return False
                if not take(limit_starts=False):
                    self._stats.places.claim(rival)
                    self._honour_claims()
            self._open.add(claimant)
            self._paused.discard(claimant)
            self._starting.add(claimant)
            self._count(claimant, demand)
            if not self._recounting:
                self._recounting = True
                threading.Thread(target=self._recount, name="recount", daemon=True).start()
            return True

    def _poorer_team_waits(self, team: str | None) -> bool:
        held = self._stats.places.of_team
        others = [other for other, waiting in self._waiting.items() if waiting and other != team]
        return bool(others) and min(map(held, others)) < held(team)

    def _rival_of(self, caller: Caller) -> int | None:
        """The entry of a place that is owed to this caller.

        A busy machine may have one place left, which cannot be shared evenly. Whoever holds it and
        is in line for more would keep it for ever, and so gives way to one that is not.
        """
        if (rival := self._stats.places.rival_of(caller)) is not None:
            return rival
        in_line = (each.caller for waiting in self._waiting.values() for each in waiting)
        return self._stats.places.sole_entry(caller, in_line)

    def _take_free_room(
        self, claimant: Claimant, demand: Demand, allowance: float, *, limit_starts: bool
    ) -> bool:
        # Counted before the check, so two front ends that race cannot both take the last place.
        before = self._places.get(claimant)
        self._starting.add(claimant)
        self._count(claimant, demand)
        if not (fits := self._fits(demand, allowance, limit_starts)):
            self._starting.discard(claimant)
            self._count(claimant, before)
        return fits

    def _share(self, demand: Demand) -> float:
        return self.capacities[demand.model].share * demand.haste

    def _fits(self, demand: Demand, allowance: float, limit_starts: bool) -> bool:
        if self._max_streams is not None:
            return self._stats.total("places") <= self._max_streams
        capacity, load = self.capacities[demand.model], self._load
        if load <= self._share(demand) / LOAD_LIMIT and capacity.share:
            return True  # A lone caller is served, however slow the model.
        may_start = not limit_starts or self._stats.total("starting") <= allowance * capacity.starts
        return load <= allowance and may_start

    def _count(self, claimant: Claimant, demand: Demand | None) -> None:
        """Count it as asking for that, or as having no place."""
        if (before := self._places.pop(claimant, None)) is not None:
            self._listening[before.model].pop(claimant, None)
        if demand is None:
            self._starting.discard(claimant)
        else:
            self._places[claimant] = demand
            self._listening[demand.model][claimant] = demand.haste
        self._stats.places.add(claimant.caller, (demand is not None) - (before is not None))
        self._publish()

    def _honour_claims(self) -> None:
        """Pause those who will notice least: first the idle, then those with most audio in hand."""
        now, held = time.perf_counter(), self._stats.places.of
        for caller in self._stats.places.take_claims():
            # Any connection of its party that holds as much will do as well.
            alike = [
                each
                for each in self._places
                if each.caller.party == caller.party and held(each.caller) >= held(caller)
            ]
            if alike:
                paused = max(alike, key=lambda each: (not each.is_listening(now), each.dry_at))
                self._paused.add(paused)
                self._take_place(paused)

    def _take_place(self, claimant: Claimant) -> None:
        claimant.lose_place()
        self._count(claimant, None)

    def _recount(self) -> None:
        while True:
            time.sleep(_RECOUNT_SECONDS)
            with self._lock:
                self._honour_claims()
                now = time.perf_counter()
                self._starting = {each for each in self._places if each.is_starting}
                for claimant, (model, haste) in list(self._places.items()):
                    if claimant.is_listening(now):
                        self._listening[model][claimant] = haste
                    elif self._max_streams is None:
                        self._take_place(claimant)
                    else:
                        self._listening[model].pop(claimant, None)
                self._publish()
                if not self._places:
                    self._recounting = False
                    return

    def _publish(self) -> None:
        self._stats.put("active", len(self._open) - len(self._paused))
        self._stats.put("paused", len(self._paused))
        self._stats.put("places", len(self._places))
        self._stats.put("starting", len(self._starting))
        for model, hastes in self._listening.items():
            self._stats.put(f"listening {model}", sum(hastes.values()))

    def _refuse(self) -> OverloadedError:
        self._stats.put("full until", time.perf_counter() + _FULL_SECONDS)
        if self._max_streams is None:
            problem = "the server is full: another stream would cause gaps"
        else:
            problem = f"the server is at its limit of {self._max_streams} streams"
        return OverloadedError(f"{problem}; retry in a second")
