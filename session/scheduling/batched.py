"""The policy for a GPU: each round is one step for many, and one batch of chunks beside it.

Everyone in a step waits for all of it, so what has to be held is its size.
"""

import math
import sys
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from ...models.base import Cadence
from ..messages import Capacity
from .costs import Costs, Ratio
from .policy import LaneT, Outcome, Plan, Policy
from .tunables import (
    CROWD_FRAMES,
    CROWD_TIME,
    CUSHION,
    DANGER,
    DECODE_TIME,
    EARLY_SHARE,
    LOAD_LIMIT,
    NARROWEST,
    PATIENCE,
    REHEARSED,
    SHORTEST_CHUNK,
    TELLING,
)

_DRY_AT, _LASTS_UNTIL = attrgetter("dry_at"), attrgetter("lasts_until")


@dataclass(slots=True)
class _Crowd:
    """One model's rounds, taken to last a lone stream's time and so much more for each stream."""

    costs: Costs
    lone: Ratio = field(default_factory=Ratio)
    each: Ratio = field(default_factory=Ratio)
    audio_each: Ratio = field(default_factory=Ratio)
    memory_each: Ratio = field(default_factory=Ratio)
    steps_to_start: Ratio = field(default_factory=Ratio)
    # The places in the latest step that listeners had a claim on.
    taken: int = 0
    # The model has kept a newcomer out of its steps for too long, as when its cache is full.
    backlog: bool = False

    @property
    def is_continuous(self) -> bool:
        """Whether streams stay in one batch from step to step, as those that hold a cache do."""
        return bool(self.costs.frame or self.memory_each.value)

    @property
    def width(self) -> int:
        """The streams that a step should hold: as many as keep it quick, and fit in the cache."""
        memory = self.memory_each.value
        return min(self._quick_width, max(int(1 / memory), 1)) if memory else self._quick_width

    @property
    def _quick_width(self) -> int:
        frame, lone, each = self.costs.frame, self.lone.value, self.each.value
        if each <= 0:
            return REHEARSED
        if frame and lone < frame:
            # Frames must come well ahead of the listener, however little time a slow card has left.
            return math.ceil(min(max(CROWD_TIME, CROWD_FRAMES * frame), (frame - lone) / 2) / each)
        quick, steps = CROWD_TIME / each, max(self.steps_to_start.value, 1.0)
        # Half of it is for newcomers: as many as start in the time that they could wait in line,
        # and no more in any one step than keep it quick.
        starts = min(PATIENCE / (each * steps), quick * steps / 2)
        return max(round(quick), min(round(2 * starts), REHEARSED), NARROWEST)

    @property
    def share(self) -> float:
        """The part of the engine that one listener needs, when steps are full."""
        if (frame := self.costs.frame) and self.lone.value >= frame:
            return self.lone.value / frame  # A batch cannot help one who falls behind alone.
        audio = self.audio_each.value
        return (self.lone.value / self.width + self.each.value) / audio if audio else 0.0

    @property
    def most_listeners(self) -> int:
        """The listeners that steps can keep fed."""
        return max(int(LOAD_LIMIT / self.share), self.width) if self.share else sys.maxsize


class BatchedPolicy(Policy):
    rehearsed_streams = REHEARSED

    def __init__(self, costs: Sequence[Costs]) -> None:
        self._crowds: dict[int, _Crowd] = {}
        super().__init__(costs)

    def add(self, model: int, costs: Costs) -> None:
        super().add(model, costs)
        self._crowds[model] = _Crowd(costs)

    def plan(self, lanes: Iterable[LaneT], now: float) -> Plan[LaneT]:
        lanes = list(lanes)
        for crowd in self._crowds.values():
            crowd.taken = 0
            crowd.backlog &= bool(lanes)
        plan = self._plan_step([lane for lane in lanes if lane.wants_step], now)
        self._add_chunks(plan, [lane for lane in lanes if lane.ready], now)
        return plan

    def _plan_step(self, lanes: list[LaneT], now: float) -> Plan[LaneT]:
        """Listeners in danger, then newcomers, then listeners by need, then early segments."""
        if not lanes:
            return Plan()
        danger, comfort = now + DANGER, now + CUSHION
        newcomers = [lane for lane in lanes if not lane.playing]
        newcomers.sort(key=lambda lane: lane.dry_at - lane.head_start)
        listeners = sorted((lane for lane in lanes if lane.playing), key=_LASTS_UNTIL)
        pressed = listeners and listeners[0].lasts_until < danger
        model = (listeners if pressed or not newcomers else newcomers)[0].model
        crowd = self._crowds[model]
        newcomers = [lane for lane in newcomers if lane.model == model]
        listeners = [lane for lane in listeners if lane.model == model]
        urgent = bisect_left(listeners, danger, key=_LASTS_UNTIL)
        if not crowd.costs.frame:
            crowd.taken = urgent  # Such a model fills a pass of its own size with what comes first.
            return Plan(steps=listeners[:urgent] + newcomers + listeners[urgent:])
        owed = bisect_left(listeners, comfort, key=_LASTS_UNTIL)
        # More may have been admitted than fit. Then the start suffers, and nobody who is playing.
        newcomers = newcomers[: max(crowd.most_listeners - owed, 0)]
        steps, ahead = listeners[:urgent] + newcomers + listeners[urgent:owed], listeners[owed:]
        # A segment that is begun holds a place in the cache until it has finished.
        steps += [lane for lane in ahead if lane.begun]
        crowd.taken, width = len(steps) - len(newcomers), crowd.width
        spare = max(math.ceil(EARLY_SHARE * width) - len(steps), 0)
        steps += [lane for lane in ahead if not lane.begun][:spare]
        return Plan(steps=steps, most=max(width, urgent))

    def _add_chunks(self, plan: Plan[LaneT], lanes: list[LaneT], now: float) -> None:
        """Every chunk that presses, and then others while there is time."""
        step = self.costs[plan.steps[0].model].step if plan.steps else 0.0
        at, first = now + 3 * step, max(SHORTEST_CHUNK, 4 * step)
        longest = [costs.full_chunk for costs in self.costs]
        due = [lane for lane in lanes if lane.is_due(at, first, longest[lane.model])]
        if not due:
            return
        due.sort(key=_DRY_AT)
        model = due[0].model
        costs, crowd = self.costs[model], self._crowds[model]
        # Waiting for the decoder stalls a continuous batch, which a crowd cannot afford.
        is_crowded = crowd.is_continuous and len(plan.steps) >= EARLY_SHARE * crowd.width
        plan.hurry = due[0].dry_at < now + 1.5 * step and not is_crowded
        time = 0.0 if plan.hurry else DECODE_TIME
        if time and costs.frame and step:
            # A new listener has one frame in hand, so decoding does little more than keep pace.
            time = DECODE_TIME / 4 + costs.decode_time(costs.frame * len(plan.steps))
        horizon, chunks = costs.horizon(now), []
        if is_whole := costs.cadence is Cadence.WHOLE:
            # A run holds only the first few, so segments left to the last moment would pile up.
            horizon = now + DANGER
            due.sort(key=lambda lane: lane.rank(horizon))
        for lane in due:
            if lane.model == model and (time > 0 or lane.dry_at < horizon):
                # A device makes a whole segment at one go, and then its chunks cost nothing.
                chunk = lane.owed or costs.chunk_for(lane, now, step)
                time -= costs.decode_time(lane.owed if is_whole else chunk)
                chunks.append((lane, chunk))
        plan.chunks = chunks

    def learn(self, plan: Plan[LaneT], outcome: Outcome, now: float) -> None:
        super().learn(plan, outcome, now)
        self._count_opening_steps(plan, outcome)
        if not (ran := len(outcome.ran)):
            return
        crowd, seconds = self._crowds[plan.steps[0].model], outcome.seconds
        crowd.memory_each.add(outcome.memory * ran, ran, seconds)
        long_ago = now - PATIENCE
        crowd.backlog = outcome.full and any(
            lane.dry_at < long_ago and not lane.playing and lane not in outcome.ran
            for lane in plan.steps
        )
        if whole := crowd.costs.cadence is Cadence.WHOLE:
            # Its chunks often have rounds to themselves, so they are counted apart.
            seconds -= outcome.decode_time
        if len(plan.steps) == 1:
            crowd.lone.add(seconds, 1, seconds)
        # A small batch takes nearly as long as a large one, so it says nothing of a crowd.
        # But where whole segments queue for the decoder, steps stay small however full it is.
        elif outcome.full or whole or ran >= min(int(EARLY_SHARE * crowd.width), TELLING):
            crowd.each.add(max(seconds - crowd.lone.value, 0.0), ran, seconds)
            crowd.audio_each.add(outcome.audio, ran, seconds)

    def capacity(self, model: int) -> Capacity:
        crowd, costs = self._crowds[model], self.costs[model]
        share = crowd.share + costs.upfront_rate
        # Filling every free place at once would send newcomers through in waves that grow.
        return Capacity(share, starts=0 if crowd.backlog else (crowd.width - crowd.taken) / 2)

    def _count_opening_steps(self, plan: Plan[LaneT], outcome: Outcome) -> None:
        """Learn how many steps a newcomer has before its first chunk."""
        if plan.chunks and not (crowd := self._crowds[plan.chunks[0][0].model]).costs.frame:
            for lane, _ in plan.chunks:
                if steps := lane.opening_steps:
                    crowd.steps_to_start.add(steps, 1, steps * crowd.each.value)
                    lane.opening_steps = 0
        if outcome.ran and not self.costs[plan.steps[0].model].frame:
            for stepped in outcome.ran:
                stepped.opening_steps += not stepped.playing
