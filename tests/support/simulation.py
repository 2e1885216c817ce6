"""Runs a scheduling policy against a simulated device, on a simulated clock."""

import math
from dataclasses import dataclass

from legato.session.scheduling.batched import BatchedPolicy
from legato.session.scheduling.costs import Costs
from legato.session.scheduling.lane import Lane
from legato.session.scheduling.policy import Outcome
from legato.session.scheduling.serial import SerialPolicy
from legato.session.scheduling.tunables import BEGIN_WITHIN, LOAD_LIMIT, READ_OVERHEAD

LONGEST_READ = 3.0


@dataclass
class Device:
    """A segment needs ``wait`` steps before its first audio, then gives ``gives`` s a step."""

    decode: float
    step: float
    step_each: float = 0.0
    batch: int = 1
    wait: int = 0
    gives: float = math.inf
    memory: float = 0.0  # what the model says that a stream needs of its cache
    by_segment: bool = False

    def policy(self):
        """One that has been through the rehearsal, as a server's has."""
        costs = Costs(LONGEST_READ, self.gives if self.gives < 1 else None, False, self.by_segment)
        policy = (BatchedPolicy if self.batch > 1 else SerialPolicy)([costs])
        for streams in (1, policy.rehearsed_streams):
            simulate(self, [0.0] * streams, [4.0], policy=policy)
        return policy


class Caller(Lane):
    def __init__(self, device, arrives, segments):
        super().__init__(0)
        self.device, self.arrives, self.segments = device, arrives, list(segments)
        self.steps = 0
        self.first_audio = None
        self.chunks, self.gaps = [], []
        self.resume(arrives)
        self.describe()

    def describe(self):
        self.ready = self.undecoded if self.undecoded > 1e-9 else 0.0
        self.begun = self.steps > 0
        self.wants_step = bool(self.segments) and (self.begun or self.undecoded < BEGIN_WITHIN)
        self.growing = self.wants_step and self.steps > self.device.wait

    def step(self):
        made = 0.0
        self.steps += 1
        work = min(self.device.gives, self.segments[0] / (self.device.wait + 1))
        if self.steps > self.device.wait:
            made = min(self.device.gives, self.segments[0])
            self.undecoded += made
            self.segments[0] -= made
            if self.segments[0] < 1e-9:
                self.segments.pop(0)
                self.steps = 0
        self.describe()
        return made if self.device.gives < 1 else work

    def hear(self, seconds, now):
        assert 0 < seconds <= min(self.ready, LONGEST_READ)
        gap = now - self.dry_at
        self.play(seconds, now)
        if self.late:
            self.gaps.append(gap)
        self.first_audio = self.first_audio or now - self.arrives
        self.chunks.append(seconds)
        self.undecoded -= seconds
        self.describe()


def simulate(device, arrivals, segments, *, policy=None, refuses=False, freezes_at=math.inf):
    """Serve callers to the end. Return those admitted and the time that it took."""
    policy = policy or device.policy()
    callers = [Caller(device, arrives, segments) for arrives in arrivals]
    waiting, present, now = callers[::-1], [], 0.0
    while waiting or present:
        while waiting and waiting[-1].arrives <= now:
            present.append(waiting.pop())
            if refuses and not has_room(policy.room(0), present):
                callers.remove(present.pop())
        plan = policy.plan(present, now)
        if not plan.reads and not plan.steps:
            assert not present, "the plan is empty though there is work"
            now = waiting[-1].arrives if waiting else now
            continue
        outcome = run(device, plan, now)
        now += outcome.seconds
        policy.learn(plan, outcome, now)
        if now >= freezes_at:
            now, freezes_at = now + 1.0, math.inf
        present = [caller for caller in present if caller.ready or caller.segments]
    return callers, now


def has_room(room, callers):
    starting = sum(caller.first_audio is None for caller in callers)
    return len(callers) * room.share <= LOAD_LIMIT and starting <= room.starts


def run(device, plan, now):
    ran = plan.steps[: device.batch][: plan.most]
    step = device.step + device.step_each * len(ran) if ran else 0.0
    decode = sum(device.decode * (seconds + READ_OVERHEAD) for _, seconds in plan.reads)
    for caller, seconds in plan.reads:
        caller.hear(seconds, now + decode + (0.0 if plan.hurry else step))
    audio = sum(caller.step() for caller in ran)
    return Outcome(
        decode + step, decode, set(ran), audio, len(ran) < len(plan.steps), device.memory
    )


def gaps(callers):
    return [gap for caller in callers for gap in caller.gaps]
