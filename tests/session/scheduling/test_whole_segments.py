"""Both policies, with a decoder that must make all of a segment before any of it is heard."""

import pytest
from simulation import gaps, has_room

from legato.session.scheduling.batched import BatchedPolicy
from legato.session.scheduling.costs import Costs
from legato.session.scheduling.lane import Lane
from legato.session.scheduling.policy import Outcome
from legato.session.scheduling.serial import SerialPolicy
from legato.session.scheduling.tunables import BEGIN_WITHIN, NARROWEST, READ_TIME

LONGEST_READ = 1.0
# What one run of the decoder holds. The reads after those give nothing.
RUN_SEGMENTS = 8
# The time of a step, and of a read, for each second of audio.
CPU, GPU, BUSY_GPU = (0.02, 0.2), (0.0005, 0.0005), (0.0004, 0.001)


class Caller(Lane):
    def __init__(self, arrives, segments):
        super().__init__(0, wants_step=True)
        self.arrives, self.segments = arrives, list(segments)
        self.first_audio, self.gaps = None, []
        self.resume(arrives)

    def step(self):
        self.ready = self.undecoded = self.owed = self.segments.pop(0)
        self.wants_step = False
        return self.ready

    def read(self, seconds, now):
        self.prepared = min(seconds, self.owed)
        if self.owed > seconds:
            self.go_without(now)
        else:
            gap, given = now - self.dry_at, min(seconds, self.ready, LONGEST_READ)
            self.play(given, now)
            self.gaps += [gap] * self.late
            self.first_audio = self.first_audio or now - self.arrives
            self.ready = self.undecoded = self.ready - given
        self.owed -= self.prepared
        self.wants_step = bool(self.segments) and not self.ready


def serve(policy, device, callers, *, refuses=False):
    """Return those who were admitted, and the longest round of reads."""
    (stepping, reading), now, longest = device, 0.0, 0.0
    waiting, present, admitted = sorted(callers, key=lambda caller: -caller.arrives), [], []
    while waiting or present:
        while waiting and waiting[-1].arrives <= now:
            if not refuses or has_room(policy.room(0), [*present, waiting[-1]]):
                present.append(waiting[-1])
                admitted.append(waiting[-1])
            waiting.pop()
        plan = policy.plan([caller for caller in present if caller.ready or caller.wants_step], now)
        if not plan.reads and not plan.steps:
            now += 0.01
        else:
            left_out = [lane for lane, _ in plan.reads if lane.owed][RUN_SEGMENTS:]
            paid = [(lane, 0.0 if lane in left_out else seconds) for lane, seconds in plan.reads]
            read = 1e-5 + sum(reading * min(seconds, lane.owed) for lane, seconds in paid)
            for lane, seconds in paid:
                lane.read(seconds, now + read)
            ran = plan.steps[: 1 if device is CPU else 16]
            audio = sum(lane.step() for lane in ran)
            outcome = Outcome(read + stepping * audio, read * bool(plan.reads), ran, audio, False)
            now, longest = now + outcome.seconds, max(longest, read)
            policy.learn(plan, outcome, now)
        present = [each for each in present if each.ready or each.segments or each.dry_at > now]
    return admitted, longest


def rehearsed(kind, device):
    policy = kind([Costs(LONGEST_READ, whole=True)])
    for streams in 1, min(policy.rehearsed_streams, 8):
        serve(policy, device, [Caller(0.0, [6.0]) for _ in range(streams)])
    return policy


@pytest.mark.parametrize(("kind", "device"), [(SerialPolicy, CPU), (BatchedPolicy, GPU)])
def test_admission_knows_the_whole_cost(kind, device):
    room = rehearsed(kind, device).room(0)
    assert room.share == pytest.approx(sum(device), rel=0.1)
    assert room.starts <= NARROWEST


def test_a_short_reply_does_not_wait_for_a_long_segment():
    long, short = Caller(0.0, [20.0]), Caller(1.0, [1.0])
    _, longest = serve(rehearsed(SerialPolicy, CPU), CPU, [long, short])
    assert longest < 1.1 * READ_TIME
    assert short.first_audio < 2.2 * sum(CPU)


def test_a_listeners_next_segment_goes_before_newcomers():
    listener = Caller(0.0, [3.0, BEGIN_WITHIN, BEGIN_WITHIN])
    newcomers = [Caller(0.7, [10.0]), Caller(0.7, [10.0])]
    serve(rehearsed(SerialPolicy, CPU), CPU, [listener, *newcomers])
    assert not listener.gaps


def test_a_full_gpu_makes_listeners_next_segments_in_time_and_starts_newcomers_in_order():
    callers = [Caller(n / 300, [1.5, 5.0]) for n in range(1500)]
    admitted, _ = serve(rehearsed(BatchedPolicy, BUSY_GPU), BUSY_GPU, callers, refuses=True)
    assert 400 < len(admitted) < 1000
    assert not gaps(admitted) and max(caller.first_audio for caller in admitted) < 0.5


def test_one_who_is_late_anyway_takes_turns():
    hopeless, newcomer = Caller(0.0, [0.5, 20.0]), Caller(1.0, [1.0])
    serve(rehearsed(SerialPolicy, CPU), CPU, [hopeless, newcomer])
    assert hopeless.gaps and newcomer.first_audio < 2.2 * sum(CPU)


def test_a_full_cpu_refuses_callers_and_keeps_the_rest_fed():
    callers = [Caller(0.5 * n, [4.0, 6.0, 3.0, 7.0]) for n in range(120)]
    admitted, _ = serve(rehearsed(SerialPolicy, CPU), CPU, callers, refuses=True)
    assert 8 <= len(admitted) <= 12
    assert not gaps(admitted)
