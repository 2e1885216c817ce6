"""The policy, run against simulated devices on a simulated clock."""

import math
from dataclasses import dataclass, replace

import pytest

from legato.errors import OverloadedError
from legato.session import admission, scheduler
from legato.session.costs import READ_OVERHEAD, Costs
from legato.session.crowd import Crowd, Turn
from legato.session.rate import Rate
from legato.session.scheduler import Lane, plan

MAX_READ = 3.0


@dataclass
class Device:
    """A take needs ``wait`` steps before its first audio, then gives ``gives`` seconds a step."""

    decode: float
    step: float
    step_each: float = 0.0
    batch: int = 1
    wait: int = 0
    gives: float = float("inf")
    overlaps: bool = False

    def costs(self):
        crowd = Crowd(self.gives if self.gives < 1 else None)
        for _ in range(100):
            crowd.note(Turn(self.step, 1, 0.0, full=False), 0.0)
        crowd.settle_alone()
        return Costs(self.overlaps, decode=Rate(self.decode, 1.0), crowd=crowd, step=self.step)


SENTENCES_ON_A_CPU = Device(decode=0.02, step=0.025)
SLOW_CPU = Device(decode=0.15, step=0.05)
FRAMES_ON_A_GPU = Device(2e-4, 0.004, 2e-5, batch=768, wait=17, gives=0.04, overlaps=True)
CANVASES_ON_A_GPU = Device(2e-4, 0.003, 1e-3, batch=12, wait=31, overlaps=True)

# It can feed some 200 listeners.
SMALL_GPU = replace(FRAMES_ON_A_GPU, decode=5e-4, step_each=1.1e-4)


class Caller(Lane):
    def __init__(self, device, costs, arrives, segments):
        super().__init__(costs, MAX_READ)
        self.device, self.arrives, self.segments = device, arrives, list(segments)
        self.steps = 0
        self.begun_at = self.first_audio = None
        self.chunks, self.gaps = [], []
        self.resume(arrives)
        self.describe()

    def describe(self):
        self.ready = self.undecoded if self.undecoded > 1e-9 else 0.0
        self.wants_step = bool(self.segments) and self.undecoded < 8
        self.starting = self.steps <= self.device.wait
        self.growing = self.wants_step and not self.starting

    def step(self, started, now):
        made = 0.0
        self.steps += 1
        self.begun_at = started if self.steps == 1 else self.begun_at
        if self.steps == self.device.wait + 1 and not self.playing:
            self.costs.note_lead(now - self.begun_at)
        if self.steps > self.device.wait:
            made = min(self.device.gives, self.segments[0])
            self.undecoded += made
            self.segments[0] -= made
            if self.segments[0] < 1e-9:
                self.segments.pop(0)
                self.steps = 0
        self.describe()
        return made

    def hear(self, seconds, now):
        assert 0 < seconds <= min(self.ready, MAX_READ)
        gap = now - self.dry_at
        if self.play(seconds, now):
            self.gaps.append(gap)
        self.first_audio = self.first_audio or now - self.arrives
        self.chunks.append(seconds)
        self.undecoded -= seconds
        self.describe()


def simulate(device, arrivals, segments, *, prepare=None, admits=None, freezes_at=math.inf):
    """Serve callers to the end. Return those admitted and the time that it took."""
    costs = device.costs()
    callers = [Caller(device, costs, arrives, segments) for arrives in arrivals]
    if prepare:
        prepare(callers)
    waiting, present, now = callers[::-1], [], 0.0
    while waiting or present:
        while waiting and waiting[-1].arrives <= now:
            caller = waiting.pop()
            if admits is None or admits(len(present), costs.crowd, now):
                present.append(caller)
            else:
                callers.remove(caller)
        work = plan(present, now)
        if not work.reads and not work.steps:
            assert not present, "the plan is empty though there is work"
            now = waiting[-1].arrives
            continue
        now = run(device, work, now)
        if now >= freezes_at:
            now, freezes_at = now + 1.0, math.inf
        present = [caller for caller in present if caller.ready or caller.segments]
    return callers, now


def run(device, work, now):
    stepped = work.steps[: device.batch][: work.most]
    step = device.step + device.step_each * len(stepped) if stepped else 0.0
    decode = sum(device.decode * (seconds + READ_OVERHEAD) for _, seconds in work.reads)
    for caller, seconds in work.reads:
        caller.hear(seconds, now + decode + (0.0 if work.hurry else step))
    then = now + decode + step
    audio = sum(caller.step(now, then) for caller in stepped)
    if stepped:
        stepped[0].costs.note_step(step)
    if stepped and device.overlaps:
        full, waited = len(stepped) < len(work.steps), work.longest_wait(len(stepped), then)
        stepped[0].costs.crowd.note(Turn(then - now, len(stepped), audio, full, waited), then)
    return then


def by_measured_load(streams, crowd, now):
    try:
        cost = crowd.cost(now)
        admission.check_load(streams * cost, cost, backlog=crowd.has_backlog(now))
    except OverloadedError:
        return False
    return True


def gaps(callers):
    return [gap for caller in callers for gap in caller.gaps]


def test_nothing_to_do_is_an_empty_plan():
    work = plan([Lane(Costs(), MAX_READ)], 0.0)
    assert (work.reads, work.steps) == ([], [])


def test_a_lone_caller_starts_small_and_reaches_full_chunks_at_once():
    (caller,), took = simulate(SENTENCES_ON_A_CPU, [0.0], [7.0] * 4)
    assert caller.chunks[0] == scheduler.FIRST_CHUNK
    assert caller.chunks[2] == pytest.approx(scheduler.full_chunk(caller.costs, MAX_READ))
    assert not caller.gaps
    assert took < 1.35 * (28 * SENTENCES_ON_A_CPU.decode + 4 * SENTENCES_ON_A_CPU.step)


def test_a_slow_machine_sends_a_first_chunk_that_lasts_until_the_second():
    (caller,), _ = simulate(SLOW_CPU, [0.0], [7.0] * 2)
    assert caller.chunks[0] > scheduler.FIRST_CHUNK
    assert not caller.gaps


def test_newcomers_do_not_wait_for_audio_that_nobody_needs_yet():
    (alone,), _ = simulate(SENTENCES_ON_A_CPU, [0.0], [6.0])
    callers, _ = simulate(SENTENCES_ON_A_CPU, [0.3 * n for n in range(24)], [6.0] * 4)
    longest_turn = max(scheduler.TURN, SENTENCES_ON_A_CPU.step)
    assert max(caller.first_audio for caller in callers) <= alone.first_audio + longest_turn + 1e-6
    assert not gaps(callers)


def test_a_burst_starts_in_order_and_opens_no_gap_in_those_who_have_started():
    callers, _ = simulate(SENTENCES_ON_A_CPU, [1e-6 * n for n in range(24)], [6.0] * 3)
    starts = [caller.first_audio for caller in callers]
    assert starts == sorted(starts)
    assert not gaps(callers)


@pytest.mark.parametrize("apart", [1e-6, 0.03])
def test_a_server_nearly_at_its_capacity_stays_gapless(apart):
    costs = SENTENCES_ON_A_CPU.costs()
    share = costs.stream(scheduler.full_chunk(costs, MAX_READ), 0.0) + SENTENCES_ON_A_CPU.step / 5
    arrivals = [apart * n for n in range(int(0.95 / share))]
    callers, _ = simulate(SENTENCES_ON_A_CPU, arrivals, [6.0, 6.0, 4.0, 5.0, 4.0])
    assert not gaps(callers)


def test_a_stream_that_cannot_keep_up_does_not_take_the_others_with_it():
    def ask_for_tiny_chunks(callers):
        callers[0].fixed = 0.002

    callers, _ = simulate(
        SENTENCES_ON_A_CPU, [0.0, 0.1, 0.2, 0.3], [4.0], prepare=ask_for_tiny_chunks
    )
    assert callers[0].gaps
    assert max(callers[0].chunks) == 0.002
    assert not gaps(callers[1:])


def test_frames_are_sent_as_soon_as_there_is_a_first_chunk_and_then_gather():
    (caller,), _ = simulate(FRAMES_ON_A_GPU, [0.0], [10.0])
    assert caller.chunks[0] == pytest.approx(0.04)
    assert caller.first_audio < 18.5 * FRAMES_ON_A_GPU.step
    assert len(caller.chunks) < 16
    assert not caller.gaps


def test_hundreds_of_frame_by_frame_streams_share_an_accelerator():
    callers, _ = simulate(FRAMES_ON_A_GPU, [n / 64 for n in range(300)], [6.0])
    assert max(caller.first_audio for caller in callers) < 0.2
    assert not gaps(callers)


def test_a_burst_on_an_accelerator_with_slow_reads_is_gapless_and_soon_over():
    slow_reads = replace(FRAMES_ON_A_GPU, decode=2e-3)
    callers, took = simulate(slow_reads, [n / 500 for n in range(150)], [6.0])
    assert not gaps(callers)
    assert took < 6.0


def test_an_accelerator_that_a_pause_has_put_behind_catches_up():
    slow_reads = replace(FRAMES_ON_A_GPU, decode=2e-3)
    callers, took = simulate(slow_reads, [n / 500 for n in range(150)], [6.0], freezes_at=0.6)
    # Beyond the pause itself, a listener runs dry at most once, for less than a buffer hides.
    assert max(len(caller.gaps) for caller in callers) in (1, 2)
    assert all(gap < 0.15 for caller in callers for gap in caller.gaps[1:])
    assert took < 6.0


def test_a_listener_who_is_behind_is_not_read_frame_by_frame():
    lane = Lane(FRAMES_ON_A_GPU.costs(), MAX_READ, growing=True, playing=True, late=True, dry_at=0)
    lane.ready = 0.04
    assert not plan([lane], 0.0).reads
    lane.ready = scheduler.SMALL_CHUNK
    assert plan([lane], 0.0).reads == [(lane, scheduler.SMALL_CHUNK)]


@pytest.mark.parametrize("segments", [[10.0], [3.0, 4.0, 3.0]])
def test_an_accelerator_offered_three_times_its_capacity_refuses_and_stays_gapless(segments):
    arrivals = [n / 60 for n in range(900)]
    callers, took = simulate(SMALL_GPU, arrivals, segments, admits=by_measured_load)
    assert len(callers) < len(arrivals) / 2
    assert not gaps(callers)
    assert max(caller.first_audio for caller in callers) < 2.0
    assert 10 * len(callers) / took > 170


def test_callers_admitted_past_an_accelerators_capacity_start_late_and_hear_no_gap():
    callers, _ = simulate(SMALL_GPU, [n / 1000 for n in range(450)], [10.0])
    assert max(caller.first_audio for caller in callers) > 5
    assert not gaps(callers)


def test_a_crowd_of_canvases_past_capacity_opens_no_gap_in_those_who_have_started():
    callers, _ = simulate(CANVASES_ON_A_GPU, [n / 100 for n in range(250)], [1.5, 4.0, 4.0])
    assert not gaps(callers)


def test_a_segment_that_needs_many_steps_is_begun_in_time_under_load():
    callers, _ = simulate(CANVASES_ON_A_GPU, [n / 8 for n in range(40)], [1.5, 4.0, 4.0])
    assert not gaps(callers)


def test_a_step_holds_one_models_takes_most_urgent_first():
    ours, theirs = Costs(), Costs()
    lanes = [
        Lane(costs, MAX_READ, wants_step=True, playing=True, dry_at=dry_at)
        for costs, dry_at in [(ours, 5.0), (theirs, 3.0), (ours, 1.0)]
    ]
    assert plan(lanes, 0.0).steps == [lanes[2], lanes[0]]


def test_waiting_for_text_is_no_underrun():
    lane = Lane(Costs(), MAX_READ)
    assert not lane.play(1.0, now=0.0)
    assert lane.play(1.0, now=1.5)
    lane.resume(now=9.0)
    assert not lane.play(1.0, now=9.5)


@pytest.mark.parametrize(("in_need", "joins"), [(0, True), (127, True), (128, False), (200, False)])
def test_a_shared_step_holds_listeners_in_need_then_newcomers_then_the_rest(in_need, joins):
    costs = FRAMES_ON_A_GPU.costs()
    needy, ahead = (
        [Lane(costs, MAX_READ, wants_step=True, playing=True, dry_at=slack) for _ in range(count)]
        for slack, count in [(0.9, in_need), (1.1, 200)]
    )
    newcomer = Lane(costs, MAX_READ, wants_step=True, starting=True, dry_at=0.0)
    work = plan([*ahead, newcomer, *needy], 0.0)
    assert work.steps == [*needy, newcomer, *ahead]
    assert work.most == max(in_need, 128)
    assert work.longest_wait(work.most, 0.5) == (0 if joins else 0.5)
