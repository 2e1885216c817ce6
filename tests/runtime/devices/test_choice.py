import os

import pytest

from legato.errors import BadOptionError
from legato.runtime.devices import choice, cores


@pytest.mark.parametrize("name", ["", "gpu", "meta", "cuda:99", "mps:99", "xpu:99"])
def test_a_device_that_is_not_here_is_refused(name):
    with pytest.raises(BadOptionError, match=r"^device: .*cpu"):
        choice.choose_device(name)


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, 8),
        ({"cpu.cfs_quota_us": "300000", "cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_threads_keep_within_a_containers_quota(monkeypatch, files, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cores, "_read", lambda path: files.get(path.rpartition("/")[2], ""))
    assert cores.usable_cores() == count
