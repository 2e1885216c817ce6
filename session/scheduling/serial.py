"""The policy for a CPU: one piece of work a round, on all cores, earliest deadline first."""

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter

from ...models.base import Cadence
from ..messages import Capacity
from .costs import Costs, Ratio
from .lane import Lane
from .policy import LaneT, Outcome, Plan, Policy
from .tunables import DANGER, DANGER_LIMIT, LONG_SEGMENT, SHORTEST_CHUNK

# The next round takes every core, so a first chunk is given this long to get out before it.
_SEND_TIME = 0.001


class SerialPolicy(Policy):
    rehearsed_streams = 1

    def __init__(self, costs: Sequence[Costs]) -> None:
        # For each second of audio, the time of all but decoding.
        self._other: dict[int, Ratio] = {}
        # The models of the listeners who had little audio in hand at the latest plan.
        self._in_danger: list[int] = []
        super().__init__(costs)

    def add(self, model: int, costs: Costs) -> None:
        super().add(model, costs)
        self._other[model] = Ratio()

    def plan(self, lanes: Iterable[LaneT], now: float) -> Plan[LaneT]:
        lanes = list(lanes)
        chunks, steps, self._in_danger = [], [], []
        # The time that it will take to make the whole segments that listeners wait for.
        backlog = sum(
            self.costs[lane.model].decode_time(lane.owed)
            for lane in lanes
            if lane.owed and lane.playing
        )
        for lane in lanes:
            if lane.playing and lane.dry_at < now + DANGER:
                self._in_danger.append(lane.model)
            costs = self.costs[lane.model]
            horizon = costs.horizon(now)
            if lane.is_due(horizon, SHORTEST_CHUNK, costs.longest_chunk):
                chunks.append((_rank(lane, horizon, 0.0, backlog if lane.owed else 0.0), lane))
            if lane.wants_step:
                work = 0.0 if costs.frame else backlog + self._time_to_start(lane.model)
                steps.append((_rank(lane, horizon, lane.undecoded, work), lane))
        steps.sort(key=itemgetter(0))
        if chunks:
            rank, lane = min(chunks, key=itemgetter(0))
            if not steps or rank <= steps[0][0]:
                chunk = self.costs[lane.model].chunk_for(lane, now)
                return Plan(
                    [(lane, chunk)], rest=0.0 if lane.playing or lane.owed > chunk else _SEND_TIME
                )
        # A model that batches takes along whom it can.
        return Plan(steps=[lane for _, lane in steps if lane.model == steps[0][1].model])

    def learn(self, plan: Plan[LaneT], outcome: Outcome, now: float) -> None:
        super().learn(plan, outcome, now)
        lane = plan.steps[0] if plan.steps else plan.chunks[0][0]
        # Here a chunk is timed alone. In a batch, its overhead cannot be told from the batch's.
        if plan.chunks and self.costs[lane.model].cadence is not Cadence.WHOLE:
            self.costs[lane.model].fit_overhead()
        other = outcome.seconds - outcome.decode_time
        if plan.steps:
            lane.invested += other
            lane.late |= lane.playing and lane.lasts_until < now
            if not outcome.audio:
                return  # Or one dear opening would make the engine look full.
            other, lane.invested = lane.invested, 0.0
        self._other[lane.model].add(other, outcome.audio, other)

    def capacity(self, model: int) -> Capacity:
        # Were every free place filled at once, nobody would ever get ahead: all would live on small
        # chunks, which cost more, and any slow moment of the machine would be heard.
        free, share = DANGER_LIMIT - sum(map(self._share, self._in_danger)), self._share(model)
        return Capacity(share, starts=free / share if share else math.inf)

    def _time_to_start(self, model: int) -> float:
        """Until its steps are done nobody knows how long a segment is, so take it to be long."""
        rate = self._other[model].value + self.costs[model].upfront_rate
        return min(rate * LONG_SEGMENT, DANGER)

    def _share(self, model: int) -> float:
        costs = self.costs[model]
        return self._other[model].value + costs.decode_time(costs.full_chunk) / costs.full_chunk


def _rank(lane: Lane, horizon: float, ahead: float, work: float) -> tuple[float, float]:
    """Long work that must start now goes before newcomers, but after those who run dry now."""
    if work and lane.playing and not lane.late and horizon < lane.dry_at + ahead < horizon + work:
        return math.nextafter(horizon, -math.inf), lane.dry_at + ahead
    return lane.rank(horizon, ahead)
