"""Both policies, with a decoder that must make all of a segment before any of it is heard."""

import random
from dataclasses import replace

import pytest
from simulation import Caller, Device, Model, gaps, serve

from legato.models.base import Cadence
from legato.session.engine.engine import choose_policy
from legato.session.scheduling.tunables import BEGIN_WITHIN, DECODE_TIME, LONGEST_QUEUE, NARROWEST

_WHOLE = {"step": 0.0, "cadence": Cadence.WHOLE, "longest_chunk": 1.0}
CPU = Device(decode=0.2, step_audio=0.02, **_WHOLE)
GPU = Device(decode=0.0005, step_audio=0.0005, batch=16, **_WHOLE)
BUSY_GPU = Device(decode=0.001, step_audio=0.0004, batch=16, **_WHOLE)
# "Sure." and then 25 words, as Kokoro says them.
REPLY = [0.56, 7.2]


def kokoro(cost, noise=0.0):
    """The real model's proportions, on a machine that takes ``cost`` to make a second."""
    shares = {"decode": 0.87 * cost, "step_audio": 0.13 * cost}
    return Device(**shares, wait=5, pause=0.3, silence=0.32, noise=noise, **_WHOLE)


def cost(device):
    """Of a second of audio."""
    return device.decode + device.step_audio


@pytest.mark.parametrize("device", [CPU, GPU])
def test_admission_knows_the_whole_cost(device):
    capacity = device.policy().capacity(0)
    assert capacity.share == pytest.approx(cost(device), rel=0.1)
    assert capacity.starts <= NARROWEST


def test_a_short_reply_does_not_wait_for_a_long_segment():
    long, short = Caller(0.0, [20.0]), Caller(1.0, [1.0])
    policy, rounds = CPU.policy(), []
    learn = policy.learn
    policy.learn = lambda plan, outcome, now: rounds.append(outcome) or learn(plan, outcome, now)
    serve(CPU, [long, short], policy=policy)
    assert max(outcome.decode_time for outcome in rounds) < 1.1 * DECODE_TIME
    assert short.first_audio < 2.2 * cost(CPU)


def test_a_listeners_next_segment_goes_before_newcomers():
    listener = Caller(0.0, [3.0, BEGIN_WITHIN, BEGIN_WITHIN])
    newcomers = [Caller(0.7, [10.0]), Caller(0.7, [10.0])]
    serve(CPU, [listener, *newcomers])
    assert not listener.gaps


def test_a_full_gpu_makes_listeners_next_segments_in_time_and_starts_newcomers_in_order():
    callers = [Caller(n / 300, [1.5, 5.0], stays=True) for n in range(1500)]
    admitted, _ = serve(BUSY_GPU, callers, refuses=True)
    assert 400 < len(admitted) < 1000
    assert not gaps(admitted) and max(caller.first_audio for caller in admitted) < 0.5


def test_one_who_is_late_anyway_takes_turns():
    hopeless, newcomer = Caller(0.0, [0.5, 20.0], misjudged=0.01), Caller(1.0, [1.0])
    serve(CPU, [hopeless, newcomer])
    assert hopeless.gaps and newcomer.first_audio < 2.2 * cost(CPU)


def test_a_full_cpu_refuses_callers_and_keeps_the_rest_fed():
    callers = [Caller(0.5 * n, [4.0, 6.0, 3.0, 7.0], stays=True) for n in range(120)]
    admitted, _ = serve(CPU, callers, refuses=True)
    assert 8 <= len(admitted) <= 12
    assert not gaps(admitted)


@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("speed", [0.06, 0.12, 0.2, 0.5])
@pytest.mark.parametrize("reply", [REPLY, [0.56, 0.8, 14.0]])
def test_a_lone_caller_hears_no_gap_after_a_short_opening(speed, noise, reply):
    (caller,), _ = serve(kokoro(speed, noise), [Caller(0.0, reply)])
    assert not caller.gaps


def test_that_holds_with_no_rehearsal_too():
    device = kokoro(0.2)
    (caller,), _ = serve(device, [Caller(0.0, REPLY)], policy=choose_policy([Model(device)]))
    assert not caller.gaps


@pytest.mark.parametrize(("speed", "reply"), [(0.06, REPLY), (0.2, [3.0, 5.0]), (1.5, REPLY)])
def test_a_first_chunk_is_not_held_where_that_would_gain_nothing(speed, reply):
    (alone,), _ = serve(kokoro(speed), [Caller(0.0, reply[:1])])
    (followed,), _ = serve(kokoro(speed), [Caller(0.0, reply)])
    assert followed.first_audio == pytest.approx(alone.first_audio)


def test_a_first_chunk_is_held_little_longer_than_it_must_be():
    (caller,), took = serve(kokoro(0.12), [Caller(0.0, REPLY)])
    least = took - REPLY[0] - kokoro(0.12).pause
    assert least < caller.first_audio < least + 0.4


@pytest.mark.parametrize(
    ("device", "listeners"),
    [
        (kokoro(0.12), 4),
        (kokoro(0.12, noise=0.2), 4),
        (kokoro(0.2, noise=0.2), 2),
        (Device(decode=0.055, step=0.0, step_audio=0.1, wait=60, pause=0.3, noise=0.2), 3),
    ],
    ids=["quick", "noisy", "slow", "tokens first"],
)
def test_callers_who_retry_fill_a_cpu_and_none_hears_a_gap(device, listeners):
    dice = random.Random(0)
    callers = [
        Caller(0.1 * n, REPLY, stays=True, misjudged=dice.uniform(0.85, 1.2)) for n in range(20)
    ]
    _, took = serve(device, callers, refuses=True, retry=1.0)
    assert not gaps(callers)
    assert len(callers) * sum(REPLY) / took > listeners
    assert max(caller.first_audio for caller in callers) < 1.5 * LONGEST_QUEUE


def test_callers_who_are_let_in_past_a_cpus_capacity_start_late_and_in_order():
    callers, _ = serve(kokoro(0.2), [Caller(0.01 * n, REPLY) for n in range(10)])
    starts = [caller.first_audio for caller in callers]
    assert not gaps(callers) and starts == sorted(starts)


def test_a_gpu_holds_nothing_back():
    slow = replace(GPU, decode=0.1, pause=0.3)
    (caller,), _ = serve(slow, [Caller(0.0, [0.2, 15.0])])
    assert caller.first_audio < 0.1 and all(caller.chunks)
