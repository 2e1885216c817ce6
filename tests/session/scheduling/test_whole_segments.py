"""Both policies, with a decoder that must make all of a segment before any of it is heard."""

import pytest
from simulation import Caller, Device, gaps, serve

from legato.models.base import Cadence
from legato.session.scheduling.tunables import BEGIN_WITHIN, DECODE_TIME, NARROWEST

_WHOLE = {"step": 0.0, "cadence": Cadence.WHOLE, "longest_chunk": 1.0}
CPU = Device(decode=0.2, step_audio=0.02, **_WHOLE)
GPU = Device(decode=0.0005, step_audio=0.0005, batch=16, **_WHOLE)
BUSY_GPU = Device(decode=0.001, step_audio=0.0004, batch=16, **_WHOLE)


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
    hopeless, newcomer = Caller(0.0, [0.5, 20.0]), Caller(1.0, [1.0])
    serve(CPU, [hopeless, newcomer])
    assert hopeless.gaps and newcomer.first_audio < 2.2 * cost(CPU)


def test_a_full_cpu_refuses_callers_and_keeps_the_rest_fed():
    callers = [Caller(0.5 * n, [4.0, 6.0, 3.0, 7.0], stays=True) for n in range(120)]
    admitted, _ = serve(CPU, callers, refuses=True)
    assert 8 <= len(admitted) <= 12
    assert not gaps(admitted)
