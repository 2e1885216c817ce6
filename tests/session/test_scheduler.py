"""The policy, run against simulated devices on a simulated clock."""

from dataclasses import dataclass, replace

import pytest

from legato.session import scheduler
from legato.session.costs import READ_OVERHEAD, Costs, Rate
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
        return Costs(self.overlaps, decode=Rate(self.decode, 1.0), step=self.step)


SENTENCES_ON_A_CPU = Device(decode=0.02, step=0.025)
SLOW_CPU = Device(decode=0.15, step=0.05)
FRAMES_ON_A_GPU = Device(2e-4, 0.004, 2e-5, batch=256, wait=17, gives=0.04, overlaps=True)
CANVASES_ON_A_GPU = Device(2e-4, 0.003, 1e-3, batch=12, wait=31, overlaps=True)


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

    def hear(self, seconds, now):
        assert 0 < seconds <= min(self.ready, MAX_READ)
        gap = now - self.dry_at
        if self.play(seconds, now):
            self.gaps.append(gap)
        self.first_audio = self.first_audio or now - self.arrives
        self.chunks.append(seconds)
        self.undecoded -= seconds
        self.describe()


def simulate(device, arrivals, segments, *, prepare=None):
    """Serve callers to the end. Return them and the time that it took."""
    costs = device.costs()
    callers = [Caller(device, costs, arrives, segments) for arrives in arrivals]
    if prepare:
        prepare(callers)
    waiting, present, now = callers[::-1], [], 0.0
    while waiting or present:
        while waiting and waiting[-1].arrives <= now:
            present.append(waiting.pop())
        work = plan(present, now)
        if not work.reads and not work.steps:
            assert not present, "the plan is empty though there is work"
            now = waiting[-1].arrives
            continue
        now = run(device, work, now)
        present = [caller for caller in present if caller.ready or caller.segments]
    return callers, now


def run(device, work, now):
    stepped = work.steps[: device.batch]
    step = device.step + device.step_each * len(stepped) if stepped else 0.0
    decode = sum(device.decode * (seconds + READ_OVERHEAD) for _, seconds in work.reads)
    for caller, seconds in work.reads:
        caller.hear(seconds, now + decode + (0.0 if work.hurry else step))
    for caller in stepped:
        caller.step(now, now + decode + step)
    if stepped:
        stepped[0].costs.note_step(step)
    return now + decode + step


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
    share = costs.stream(scheduler.full_chunk(costs, MAX_READ)) + SENTENCES_ON_A_CPU.step / 5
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


def test_an_accelerator_that_a_burst_has_put_behind_catches_up():
    slow_reads = replace(FRAMES_ON_A_GPU, decode=2e-3)
    callers, took = simulate(slow_reads, [n / 500 for n in range(150)], [6.0])
    assert 0 < len(gaps(callers)) < len(callers)
    assert took < 6.0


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


@pytest.mark.parametrize(("behind", "joins"), [(0, True), (1, True), (8, False)])
def test_a_newcomer_sits_out_a_shared_step_only_while_many_are_behind(behind, joins):
    costs = FRAMES_ON_A_GPU.costs()
    crowd = [Lane(costs, MAX_READ, wants_step=True, playing=True, dry_at=1.0) for _ in range(20)]
    for lane in crowd[:behind]:
        lane.late = True
    newcomer = Lane(costs, MAX_READ, wants_step=True, starting=True, dry_at=0.0)
    assert set(plan([newcomer, *crowd], 0.0).steps) == {*crowd, *[newcomer] * joins}
