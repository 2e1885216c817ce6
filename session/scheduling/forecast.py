"""When each listener's next segments are due, and whether the engine can make them by then.

Some of a segment's work comes before any of it can be heard: its steps, and for a decoder of
whole segments all of its decoding. That upfront work must be done by the time that the audio
before it has been played. Every quantity is in seconds.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...models.base import Cadence
from .costs import CostFit, Costs, Ratio
from .lane import Job, Lane
from .tunables import LOAD_LIMIT, LONG_SEGMENT, SHORT_SEGMENT

# Work is taken to overrun its estimate by up to this many mean errors, as TCP takes a round trip.
_DEVIATIONS = 4


class Due(NamedTuple):
    at: float
    work: float


class Forecast:
    """What one model's segments will take, fitted to those that it has made."""

    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        # From a segment's length, as guessed from its text, to its upfront work and to its audio.
        self._upfront = CostFit(0.0, least_spread=SHORT_SEGMENT, most_overhead=4 * SHORT_SEGMENT)
        self._stretch = Ratio(1.0, 1.0)
        self._error, self._usual = Ratio(), Ratio()

    @property
    def is_slow(self) -> bool:
        """Whether a short segment is over before a long one can be made."""
        if not self._upfront.rate:  # A run that speaks once has had no rehearsal.
            return self._costs.cadence is Cadence.WHOLE
        return self._upfront.time(LONG_SEGMENT) > SHORT_SEGMENT

    @property
    def usual_work(self) -> float:
        """That of the segment which the engine is likely to be making, so long ones count most."""
        return self._usual.value

    def note_first_samples(self, job: Job) -> None:
        if guess := self._upfront.time(job.made):
            self._error.add(abs(job.spent - guess), guess, job.spent)
        self._usual.add(job.spent**2, job.spent, job.spent)
        self._upfront.add(1, job.made, job.spent)
        self._upfront.fit_overhead()

    def note_end(self, job: Job) -> None:
        self._stretch.add(job.audio, job.length, job.spent)

    def dues(self, lane: Lane, now: float) -> Iterator[Due]:
        """A lane's upfront work, with room for error. One who hears nothing is taken to start now.

        What is due after a long segment's time can wait: the load limit leaves time for all of it.
        """
        at = max(lane.dry_at, now) + lane.held
        caution = max(1 / LOAD_LIMIT, 1 + _DEVIATIONS * self._error.value)
        unseen = [Job(LONG_SEGMENT, 0.0)] if lane.expects else []
        for index, job in enumerate([*lane.jobs, *unseen]):
            if at > now + LONG_SEGMENT:
                return
            audio = job.length * self._stretch.value
            if not job.audio:
                if lane.owed and not index:
                    work = caution * self._costs.decode_time(lane.owed)
                else:
                    guess = self._upfront.time(job.made)
                    work = caution * guess - min(job.spent, guess)
                # Its pause is played while a decoder of whole segments is at work.
                yield Due(at + min(job.pause, self._costs.upfront_rate * audio), work)
            at += job.pause + max(audio - job.audio, 0.0)


def tight_until(dues: Iterable[Due], start: float, supply: float) -> float:
    """The latest deadline that is missed, if the work begins at ``start`` and goes in their order.

    ``supply`` is the part of the engine that it gets.
    """
    until, done_at = -math.inf, start
    for at, work in sorted(dues):
        done_at += work / supply
        if done_at > at:
            until = at
    return until
