import os
import re
from functools import partial

import pytest
import torch
from click.testing import CliRunner

from legato import Synthesizer
from legato.codecs.higgs.codec import HiggsCodec
from legato.errors import BadOptionError
from legato.runtime.devices import choice, cores, remedies
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels.choice import choose_whole_kernels, device_name
from legato.stream_server.cli import main


@pytest.mark.parametrize("name", ["", "gpu", "meta", "cuda:99", "xpu", "cuda:", "cuda:01", "cpu:1"])
def test_a_device_that_is_not_here_is_refused(name):
    with pytest.raises(BadOptionError, match=r"^device: .*cpu"):
        choice.choose_device(name)


@pytest.mark.parametrize("command", ["serve", "cluster", "check", "say Hello -o a.wav"])
def test_every_command_refuses_apples_gpu(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, [*command.split(), "--device", "mps"])
    assert result.exit_code == 1 and re.search("Apple's GPUs: .* CPU kernel", result.output)


@pytest.mark.parametrize("device", ["mps", "mps:0", torch.device("mps")])
@pytest.mark.parametrize("make", [Synthesizer, partial(HiggsCodec.from_pretrained, "unread")])
def test_so_does_the_library(make, device):
    with pytest.raises(BadOptionError, match=r"^device: .* Apple's GPUs"):
        make(device=device)


def test_a_mac_gets_the_cpu_kernel_without_a_word(monkeypatch, caplog):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(remedies, "nvidia_gpus", list)
    assert choose_whole_kernels(device_name(Placement("auto"))).exact and not caplog.messages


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
