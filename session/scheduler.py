"""Who is served next, and how much: earliest playback deadline first.

This is policy alone. It holds no tensors and reads no clock, and every quantity is in seconds.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Generic, TypeVar

from .costs import READ_OVERHEAD, Costs

# A first chunk is FIRST_CHUNK long if that much is ready, and never waits for more than MIN_CHUNK.
MIN_CHUNK = 0.04
FIRST_CHUNK = 0.08
# Later chunks are no shorter than this: hurrying in smaller ones would waste the time it needs.
SMALL_CHUNK = 0.3
# No read is planned to take longer, so this is how long a newcomer waits for a busy engine.
TURN = 0.02
# Beside a step of frames, reads that can wait get less: a new listener has one frame in hand.
_BESIDE_FRAMES = TURN / 4
# A listener with less audio in hand than this, and time for two steps, goes before any newcomer.
MARGIN = 0.1
# On a slow machine a read runs over TURN rather than spend most of its time on overhead.
_EFFICIENT_CHUNK = 5 * READ_OVERHEAD
_LONGEST_FIRST_CHUNK = 0.5
_LONGEST_MARGIN = 1.0
# Where streams share steps, a listener with less than this generated goes before any newcomer.
# Held any nearer to running dry, a crowd would be read in tiny chunks and never recover.
CUSHION = 1.0
# A segment that goes frame by frame may find the cache full, and wait for another to end.
_SEAT_WAIT = 2.5
_rank = itemgetter(0, 1)


@dataclass(slots=True, eq=False)
class Lane:
    """One stream as the scheduler sees it: a listener, and what could be done for them."""

    costs: Costs
    max_read: float
    # Audio that a read could give now, and whether waiting would bring more.
    ready: float = 0.0
    growing: bool = False
    # The size of the next read, where the client has fixed it.
    fixed: float | None = None
    # Whether a generator step is wanted, and how much audio is generated but not decoded.
    wants_step: bool = False
    undecoded: float = 0.0
    # The take that a step would advance has given no frames yet.
    starting: bool = False
    # When the listener runs out of audio; for one who has none, since when they have waited.
    dry_at: float = -math.inf
    playing: bool = False
    late: bool = False

    def resume(self, now: float) -> None:
        """There is work again after a wait for text or for the reader, which was no underrun."""
        if self.dry_at < now + MARGIN:
            self.playing = self.late = False
            self.dry_at = max(self.dry_at, now)

    def play(self, seconds: float, now: float) -> bool:
        """Hand the listener a chunk. Return whether they had run dry."""
        self.late = self.playing and now > self.dry_at
        self.dry_at = max(self.dry_at, now) + seconds
        self.playing = True
        return self.late


LaneT = TypeVar("LaneT", bound=Lane)


@dataclass(slots=True)
class Plan(Generic[LaneT]):
    """One turn: a batch of reads with their lengths, and a generator step, most urgent first."""

    reads: list[tuple[LaneT, float]]
    steps: list[LaneT]
    # The reads must reach their listeners before the step starts.
    hurry: bool = False
    # How many of ``steps`` the step may serve.
    most: int | None = None

    @property
    def first(self) -> LaneT:
        """The lane whose model the turn is charged to."""
        return self.steps[0] if self.steps else self.reads[0][0]

    def longest_wait(self, served: int, now: float) -> float:
        """How long the first newcomer has waited whom a step of this size leaves out."""
        return next((now - lane.dry_at for lane in self.steps[served:] if not lane.playing), 0.0)


def plan(lanes: Iterable[LaneT], now: float) -> Plan[LaneT]:
    """Choose the next turn's work. An empty plan means that nothing can be done."""
    reads: list[tuple[float, float, LaneT]] = []
    steps: list[tuple[float, float, LaneT]] = []
    for lane in lanes:
        costs = lane.costs
        horizon = now + min(MARGIN + 2 * costs.step, _LONGEST_MARGIN)
        # Someone who hears silence already has no deadline to miss. Ranking them at the horizon
        # keeps a burst of newcomers, or one hopeless stream, from opening gaps in the others.
        floor = -math.inf if lane.playing and not lane.late else horizon
        if lane.ready and _is_due(lane, now, horizon):
            reads.append((max(lane.dry_at, floor), lane.dry_at, lane))
        if lane.wants_step:
            needed = lane.dry_at + lane.undecoded - (_lead(costs) if lane.starting else 0.0)
            if costs.overlaps and not lane.playing:
                floor = now + CUSHION
            steps.append((max(needed, floor), lane.dry_at, lane))
    reads.sort(key=_rank)
    steps.sort(key=_rank)
    readers = [lane for _, _, lane in reads]
    # A step belongs to one model, and so to the lanes that share its costs.
    steps = [step for step in steps if step[2].costs is steps[0][2].costs]
    stepping = Plan([], [lane for _, _, lane in steps], most=_width(steps, now))
    if not readers:
        return stepping
    if readers[0].costs.overlaps:
        return _with_reads(stepping, readers, now)
    if steps and _step_goes_first(steps[0], reads[0]):
        return stepping
    return Plan([(readers[0], _chunk(readers[0], now))], [])


def full_chunk(costs: Costs, max_read: float) -> float:
    """The chunk of a stream that is far ahead of its listener."""
    return min(max(costs.affordable(TURN), _EFFICIENT_CHUNK), max_read)


def _lead(costs: Costs) -> float:
    return max(costs.lead, _SEAT_WAIT) if costs.crowd.frame else costs.lead


def _width(steps: Sequence[tuple[float, float, Lane]], now: float) -> int | None:
    """Newcomers and those far ahead get only the room that listeners in need leave in a step."""
    width = steps[0][2].costs.crowd.width if steps else None
    return width and max(width, bisect_left(steps, now + CUSHION, key=itemgetter(0)))


def _step_goes_first(step: tuple[float, float, Lane], read: tuple[float, float, Lane]) -> bool:
    return step[2] is not read[2] and _rank(step) < _rank(read)


def _is_due(lane: Lane, now: float, horizon: float) -> bool:
    """Let frames that arrive one by one gather for as long as the listener can wait."""
    if not lane.growing:
        return True
    if lane.fixed is not None:
        return lane.ready >= lane.fixed
    # Reading single frames for everyone who is behind would only put them further behind.
    if lane.late or _starts_in_a_crowd(lane, now):
        return lane.ready >= min(SMALL_CHUNK, lane.max_read)
    if lane.dry_at < horizon:
        return lane.playing or lane.ready >= min(MIN_CHUNK, lane.max_read)
    return lane.ready >= min(lane.dry_at - now, lane.max_read)


def _starts_in_a_crowd(lane: Lane, now: float) -> bool:
    """A full engine cannot spare the many tiny reads of a quick start, nor be sure of each."""
    return not lane.playing and lane.costs.crowd.is_busy(now)


def _chunk(lane: Lane, now: float) -> float:
    costs = lane.costs
    if lane.fixed is not None:
        wanted = lane.fixed
    elif lane.playing:
        # Only its own slack counts. Shrinking chunks for a crowd would spend on overhead the very
        # time that the crowd needs, and the slack would never come back.
        time = math.inf if lane.late else (lane.dry_at - now) / 3
        wanted = min(max(costs.affordable(time), SMALL_CHUNK), full_chunk(costs, lane.max_read))
    elif _starts_in_a_crowd(lane, now):
        wanted = _LONGEST_FIRST_CHUNK
    else:
        # The first chunk has to last until the second is there.
        wait = costs.read(SMALL_CHUNK) + (costs.step if costs.overlaps else 0.0)
        wanted = min(max(2 * wait, FIRST_CHUNK), _LONGEST_FIRST_CHUNK)
    return min(wanted, lane.ready, lane.max_read)


def _with_reads(stepping: Plan[LaneT], readers: list[LaneT], now: float) -> Plan[LaneT]:
    """Fill one pass of an accelerator: every pressing read, then others up to a turn's time."""
    costs = readers[0].costs
    readers = [lane for lane in readers if lane.costs is costs]
    step = stepping.steps[0].costs.step if stepping.steps else 0.0
    quick_starts = not costs.crowd.is_busy(now)
    hurry = any(
        lane.dry_at < now + 1.5 * step if lane.playing else quick_starts for lane in readers
    )
    spare = 0.0 if hurry else _BESIDE_FRAMES if costs.crowd.frame and step else TURN
    reads = []
    for lane in readers:
        if spare > 0 or not lane.playing or lane.dry_at < now + MARGIN + 2 * step:
            seconds = _chunk(lane, now)
            spare -= costs.read(seconds)
            reads.append((lane, seconds))
    return Plan(reads, stepping.steps, hurry, stepping.most)
