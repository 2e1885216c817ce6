import torch

from legato.runtime.devices.monitor import Monitor


def test_a_range_appears_in_a_profile():
    monitor = Monitor("cpu")
    with torch.profiler.profile() as profile, monitor.range("legato.step"):
        pass
    assert "legato.step" in [event.key for event in profile.key_averages()]
