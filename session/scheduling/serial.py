"""The policy for a CPU: one piece of work a round, on all cores, earliest deadline first."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter, itemgetter

from ...models.base import Cadence
from ..messages import Capacity
from .costs import Costs, Ratio
from .forecast import Due, Forecast, tight_until
from .lane import Job, Lane
from .policy import LaneT, Outcome, Plan, Policy
from .tunables import (
    DANGER,
    DANGER_LIMIT,
    LOAD_LIMIT,
    LONG_SEGMENT,
    LONGEST_QUEUE,
    SHORT_SEGMENT,
    SHORTEST_CHUNK,
    SMALL_CHUNK,
)

# The next round takes every core, so a first chunk is given this long to get out before it.
_SEND_TIME = 0.001
# So many streams in a step show what sharing it saves.
_CROWD = 3


class SerialPolicy(Policy):
    rehearsed_streams = 1

    def __init__(self, costs: Sequence[Costs]) -> None:
        # For each second of audio, the time of all but decoding.
        self._other: dict[int, Ratio] = {}
        # The same, of the steps that a crowd shared.
        self._shared: dict[int, Ratio] = {}
        self._forecasts: dict[int, Forecast] = {}
        # As of the latest plan: the time, the lanes, those of them that have had audio, and the
        # segment to be decoded, with whether it had given any.
        self._now = 0.0
        self._lanes: Sequence[Lane] = ()
        self._listeners: Sequence[Lane] = ()
        self._decoding: tuple[Job, bool] | None = None
        super().__init__(costs)

    def add(self, model: int, costs: Costs) -> None:
        super().add(model, costs)
        self._other[model], self._forecasts[model] = Ratio(), Forecast(costs)
        self._shared[model] = Ratio()

    def plan(self, lanes: Iterable[LaneT], now: float) -> Plan[LaneT]:
        lanes = list(lanes)
        self._now, self._lanes = now, lanes
        self._listeners = [lane for lane in lanes if lane.playing]
        # Among listeners alone, the order of their deadlines is all that is needed.
        pressed_until = -math.inf
        if silent := [lane for lane in lanes if lane.is_silent]:
            dues = self._dues(lane for lane in lanes if not lane.is_silent)
            pressed_until = self._tight_until(dues, silent[0])
            for lane in sorted(silent, key=attrgetter("silent_at")):
                if lane.holds and lane.held and self._may_start(lane):
                    return Plan(releases=[lane], rest=_SEND_TIME)
        chunks, steps = [], []
        for lane in lanes:
            costs = self.costs[lane.model]
            horizon = costs.horizon(now)
            if _is_due(lane, costs, now, is_alone=len(lanes) == 1):
                chunks.append((self._rank(lane, horizon, 0.0, pressed_until), lane))
            if lane.wants_step:
                steps.append((self._rank(lane, horizon, lane.undecoded, pressed_until), lane))
        steps.sort(key=itemgetter(0))
        if chunks:
            rank, lane = min(chunks, key=itemgetter(0))
            if not steps or rank <= steps[0][0]:
                return self._plan_chunk(lane)
        # A model that batches takes along whom it can.
        return Plan(steps=[lane for _, lane in steps if lane.model == steps[0][1].model])

    def learn(self, plan: Plan[LaneT], outcome: Outcome, now: float) -> None:
        if plan.releases:
            return
        super().learn(plan, outcome, now)
        lane = plan.steps[0] if plan.steps else plan.chunks[0][0]
        self._learn_segments(lane, outcome)
        # Here a chunk is timed alone. In a batch, its overhead cannot be told from the batch's.
        if plan.chunks and self.costs[lane.model].cadence is not Cadence.WHOLE:
            self.costs[lane.model].decoding.fit_overhead()
        other = outcome.seconds - outcome.decode_time
        if plan.steps:
            lane.invested += other
            lane.late |= lane.playing and lane.lasts_until < now
            if not outcome.audio:
                return  # Or one dear opening would make the engine look full.
            other, lane.invested = lane.invested, 0.0
        self._other[lane.model].add(other, outcome.audio, other)
        if self.costs[lane.model].frame and len(outcome.ran) >= _CROWD:
            self._shared[lane.model].add(other, outcome.audio, other)

    def capacity(self, model: int) -> Capacity:
        share, forecast, starts = self._share(model), self._forecasts[model], math.inf
        if share and self.costs[model].cadence is not Cadence.WHOLE:
            # Were every free place filled at once, nobody would ever get ahead: all would live on
            # small chunks, which cost more, and any slow moment of the machine would be heard.
            in_danger = (lane for lane in self._listeners if lane.dry_at < self._now + DANGER)
            claimed = sum(self._share(lane.model) * lane.haste for lane in in_danger)
            starts = (DANGER_LIMIT - claimed) / share
        if forecast.is_slow and forecast.usual_work:
            # A newcomer waits for the segments that are due meanwhile. Earlier newcomers whom the
            # engine has not heard of yet are taken to be usual ones.
            soon, known = self._now + LONGEST_QUEUE, len(self._lanes) - len(self._listeners)
            queue = sum(due.work for due in self._dues(self._lanes) if due.at < soon)
            starts = min(starts, known + 1 + (LONGEST_QUEUE - queue) / forecast.usual_work)
        return Capacity(share, starts, self._holds(model))

    def _plan_chunk(self, lane: LaneT) -> Plan[LaneT]:
        chunk = self.costs[lane.model].chunk_for(lane, self._now)
        lane.holds |= not lane.playing and self._holds(lane.model)
        self._decoding = (lane.jobs[0], bool(lane.jobs[0].audio)) if lane.jobs else None
        is_first = not (lane.playing or lane.holds or lane.owed > chunk)
        return Plan([(lane, chunk)], rest=_SEND_TIME if is_first else 0.0)

    def _learn_segments(self, lane: Lane, outcome: Outcome) -> None:
        for stepped in outcome.ran:
            if (job := stepped.awaited) and not job.audio:
                job.spent += outcome.seconds / len(outcome.ran)
        decoding, self._decoding = self._decoding, None
        if decoding:
            (job, had_audio), forecast = decoding, self._forecasts[lane.model]
            if not had_audio:
                job.spent += outcome.seconds
                if job.audio:
                    forecast.note_first_samples(job)
            if job.audio and job not in lane.jobs:
                forecast.note_end(job)

    def _holds(self, model: int) -> bool:
        """No wait at the start can save the listener of a model that is slower than real time."""
        return self._forecasts[model].is_slow and self._share(model) < 1

    def _may_start(self, lane: Lane) -> bool:
        """Whether its next segments would be in time, and make nobody else's late."""
        own = self._dues([lane])
        if not own or lane.held >= LONG_SEGMENT or not self._holds(lane.model):
            return True
        return self._tight_until([*self._dues(self._listeners), *own], lane) < own[0].at

    def _dues(self, lanes: Iterable[Lane]) -> list[Due]:
        return [due for lane in lanes for due in self._forecasts[lane.model].dues(lane, self._now)]

    def _tight_until(self, dues: Iterable[Due], beside: Lane) -> float:
        """The latest of these deadlines that would be missed, with that lane listening too."""
        streaming = sum(
            self.costs[lane.model].streaming_rate * lane.haste
            for lane in {*self._listeners, beside}
        )
        start = self.costs[beside.model].horizon(self._now)
        return tight_until(dues, start, max(1 - streaming, 1 - LOAD_LIMIT))

    def _rank(
        self, lane: Lane, horizon: float, ahead: float, pressed_until: float
    ) -> tuple[float, float]:
        """Work that must start now goes before newcomers, but after those who run dry now."""
        deadline, tie = lane.rank(horizon, ahead)
        pressed = math.nextafter(horizon, -math.inf)
        if not lane.is_silent:
            is_pressed = horizon < lane.dry_at + ahead <= pressed_until
            return (pressed, lane.dry_at + ahead) if is_pressed else (deadline, tie)
        if not self._forecasts[lane.model].is_slow:
            return deadline, tie
        wait = _wait_alone(self._dues([lane]), self._now)
        if lane.playing and deadline == horizon and wait < SHORT_SEGMENT:
            return pressed, lane.silent_at  # A narrow miss must not grow.
        # Taking turns would make all of them wait until the last was ready. So they go in the order
        # in which they would have been heard, each on an engine of its own.
        return deadline, lane.silent_at + wait - lane.head_start

    def _share(self, model: int) -> float:
        costs, other, shared = (
            self.costs[model],
            self._other[model].value,
            self._shared[model].value,
        )
        # With time to spare, streams are stepped in ones and twos, which costs more than a full
        # engine would pay. But sharing cannot help those whose steps are slower than their frames.
        if 0 < shared < min(other, 1 / _CROWD):
            other = shared
        return other + costs.upfront_rate + costs.streaming_rate


def _is_due(lane: Lane, costs: Costs, now: float, *, is_alone: bool) -> bool:
    """Frames that come one by one must outlast a step that also prefills someone else."""
    first = SHORTEST_CHUNK
    if costs.frame and lane.ready:
        if not lane.is_silent and lane.dry_at < costs.horizon(now):
            return True
        if not is_alone:
            first = min(max(first, 2 * costs.step), SMALL_CHUNK)
    return lane.is_due(costs.horizon(now), first, costs.longest_chunk)


def _wait_alone(dues: Sequence[Due], now: float) -> float:
    """By how much one lane's deadlines would have to be put off, for all of them to be met."""
    done = accumulate(due.work for due in dues)
    return max([0.0, *(now + work - due.at for due, work in zip(dues, done, strict=True))])
