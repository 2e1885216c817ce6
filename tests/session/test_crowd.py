"""What is learned of an accelerator from its turns, on a simulated clock."""

import pytest

from legato.session.crowd import Crowd, Turn

FRAME = 0.04


class Device:
    def __init__(self, lone=0.004, each=1e-4):
        self.crowd, self.now, self.lone, self.each = Crowd(FRAME), 0.0, lone, each
        self.serve(1, 2.0)
        self.crowd.settle_alone()
        self.serve(1000, 10.0)
        self.crowd.settle_full()

    def serve(self, streams, seconds):
        end = self.now + seconds
        while self.now < end:
            served = min(streams, self.crowd.width)
            turn = self.lone + self.each * served
            self.now += turn
            self.crowd.note(Turn(turn, served, served * FRAME, served < streams), self.now)

    @property
    def capacity(self):
        return 1 / self.crowd.cost(self.now)

    @property
    def true_capacity(self):
        return self.crowd.width * FRAME / (self.lone + self.each * self.crowd.width)


@pytest.mark.parametrize(("lone", "each"), [(0.003, 2e-5), (0.004, 1e-4), (0.03, 1e-4)])
def test_a_step_grows_to_use_a_share_of_the_time_that_a_frame_leaves(lone, each):
    device = Device(lone, each)
    assert device.crowd.width * each == pytest.approx(0.3 * (FRAME - lone), rel=0.05)
    assert 0.5 < device.capacity / device.true_capacity < 1


def test_a_model_that_does_not_go_by_frame_sizes_its_own_steps():
    assert Crowd().width is None


def test_small_batches_do_not_make_the_device_look_full():
    device = Device()
    before = device.crowd.width, device.capacity
    device.serve(5, 60.0)
    assert (device.crowd.width, device.capacity) == before
    assert not device.crowd.is_busy(device.now)


def test_a_device_that_slows_down_is_believed_within_seconds_and_forgiven_when_idle():
    device = Device()
    usual, width = device.capacity, device.crowd.width
    device.each *= 4
    device.serve(1000, 10.0)
    assert device.crowd.width == pytest.approx(width / 4, rel=0.1)
    assert device.crowd.is_busy(device.now)
    assert device.true_capacity < device.capacity < 1.35 * device.true_capacity
    device.now += 90
    assert device.capacity == pytest.approx(usual, rel=0.01)
    device.serve(1000, 0.1)
    assert device.capacity == pytest.approx(usual, rel=0.03)


def test_a_cheap_spell_is_believed_only_slowly():
    device = Device()
    usual = device.capacity
    device.serve(1000, 3.0)
    assert device.capacity < 1.05 * usual
    device.serve(1000, 240.0)
    assert device.capacity == pytest.approx(device.true_capacity, rel=0.02)


def test_one_pause_of_the_process_leaves_the_width_alone():
    device = Device()
    width = device.crowd.width
    device.serve(5, 1.0)
    device.crowd.note(Turn(0.5, 5, 5 * FRAME, full=False), device.now)
    assert device.crowd.width == width


def test_a_backlog_is_a_long_wait_and_ends_by_itself():
    crowd = Crowd()
    crowd.note(Turn(0.01, 8, 1.0, full=True, waited=0.5), 10.0)
    assert not crowd.has_backlog(10.0)
    crowd.note(Turn(0.01, 8, 1.0, full=True, waited=1.5), 11.0)
    assert crowd.has_backlog(11.1)
    assert not crowd.is_busy(11.1)  # which would slow first chunks
    assert not crowd.has_backlog(12.0)
