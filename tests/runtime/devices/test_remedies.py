"""What is said of a card that cannot be used. NVIDIA's driver is a small C library here."""

import logging
import shlex
import shutil
import subprocess
import sys
import sysconfig
from types import SimpleNamespace

import pytest
import torch
import triton_interpreter

from legato.errors import BadOptionError
from legato.runtime.devices import presence, remedies
from legato.runtime.devices.choice import choose_device
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels import choice as kernels

DRIVER = r"""
#include <stdlib.h>
#include <string.h>
static int given(const char *name) { return atoi(getenv(name)); }
int cuInit(unsigned flags) { return given("STATUS"); }
int cuDriverGetVersion(int *version) { *version = given("CUDA"); return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index + 7; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "RTX", size); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    if (device != 7 || (attribute != 75 && attribute != 76)) return 1;
    *value = attribute == 75 ? given("SM") / 10 : given("SM") % 10;
    return 0;
}
"""
NO_CARD, MISMATCHED = 100, 803
PIP = f"{shlex.quote(sys.executable)} -m pip install"
INDEX = "--extra-index-url https://download.pytorch.org/whl"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libcuda.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", path], input=DRIVER, text=True, check=True)
    return str(path)


@pytest.fixture
def machine(library, tmp_path, monkeypatch):
    """Sets up a card, its driver, and a torch that must not be imported."""

    def set_up(version="2.13.0+cpu", cuda=None, *, sm=86, driver=13000, status=0, hip=None):
        for name, value in {"STATUS": status, "CUDA": driver, "SM": sm}.items():
            monkeypatch.setenv(name, str(value))
        (package := tmp_path / "torch").mkdir()
        (package / "__init__.py").write_text("raise AssertionError('imported')")
        (package / "version.py").write_text(f"__version__, cuda, hip = {version, cuda, hip}")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "torch")
        monkeypatch.setattr(presence, "_NVIDIA_DRIVER", library if driver else "no-such-library")

    remedies.notice_unused_gpu.cache_clear()
    yield set_up
    remedies.notice_unused_gpu.cache_clear()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, False),
        ({"cuda": "13.0", "driver": None}, False),
        ({"cuda": "13.0", "status": NO_CARD}, False),
        ({"cuda": "13.0", "status": MISMATCHED}, False),
        ({"cuda": "13.0", "driver": 12080}, False),
        ({"cuda": "13.2"}, True),
        ({"cuda": "12.6"}, True),
        ({"hip": "7.0", "driver": None}, True),
    ],
)
def test_a_gpu_is_ruled_out_only_if_torch_would_find_none(machine, given, expected):
    machine(**given)
    assert presence.may_have_gpu() is expected


def test_torch_is_asked_if_its_build_cannot_be_read(machine, tmp_path):
    machine()
    (tmp_path / "torch" / "version.py").unlink()
    with pytest.raises(AssertionError, match="imported"):
        presence.may_have_gpu()


@pytest.mark.parametrize(
    ("given", "ending"),
    [
        ({}, f"(it was built without CUDA). Run: {PIP} torch==2.13.0+cu130 {INDEX}/cu130"),
        ({"sm": 61}, f"Run: {PIP} torch==2.13.0+cu126 {INDEX}/cu126"),
        ({"version": "2.16.0+cpu"}, f"Run: {PIP} torch==2.14.1+cu130 {INDEX}/cu130"),
        (
            {"version": "2.12.1", "cuda": "13.0", "driver": 12040},
            "torch 2.12.1 cannot use the RTX (it needs CUDA 13.0, and the driver has 12.4). "
            f"Run: {PIP} torch==2.12.1+cu126 {INDEX}/cu126",
        ),
        ({"sm": 120, "driver": 12080}, f"Run: {PIP} torch==2.11.0+cu128 {INDEX}/cu128"),
        ({"driver": 11080}, f"to 580 or later, and run: {PIP} torch==2.13.0+cu130 {INDEX}/cu130"),
        ({"cuda": "13.0", "driver": 11080}, "has 11.8). Update NVIDIA's driver to 580 or later"),
        ({"sm": 87}, "Find a build for this card at https://pytorch.org/get-started/locally/"),
        ({"status": MISMATCHED}, "(CUDA error 803). Restart the machine, or install it again"),
    ],
)
def test_an_unused_card_gets_one_line_and_costs_no_torch(machine, caplog, given, ending):
    machine(**given)
    assert [Placement("auto").chosen_name for _ in range(2)] == ["cpu", "cpu"]
    [line] = caplog.messages
    assert line.startswith("Legato runs on the CPU, because ") and line.endswith(ending)


@pytest.mark.parametrize(
    ("python", "sm", "command"),
    [
        (
            r"C:\a\python.exe",
            89,
            r"C:\a\python.exe -m pip install torch==2.13.0+cu130 triton-windows==3.7.*",
        ),
        (r"C:\a b\python.exe", 75, r'& "C:\a b\python.exe" -m pip install torch==2.13.0+cu130'),
    ],
)
def test_on_windows_the_command_brings_triton_too(machine, monkeypatch, python, sm, command):
    machine(sm=sm)
    monkeypatch.setattr(remedies, "sys", SimpleNamespace(platform="win32", executable=python))
    assert remedies.unused_gpu().endswith(f"Run: {command} {INDEX}/cu130")


def test_an_environment_without_pip_is_uvs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    assert shlex.split(remedies.pip_install("x==1.*")) == [
        *("uv", "pip", "install", "--python", sys.executable, "x==1.*")
    ]


@pytest.mark.parametrize(
    ("device", "given"), [("cpu", {}), ("auto", {"status": NO_CARD}), ("auto", {"driver": None})]
)
def test_nothing_is_said_of_a_card_that_is_unwanted_hidden_or_absent(
    machine, caplog, device, given
):
    machine(**given)
    assert Placement(device).chosen_name == "cpu" and not caplog.messages


def test_asking_for_the_card_gives_the_command_as_an_error(machine, monkeypatch):
    machine()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(
        BadOptionError, match=r"^device: torch 2.13.0\+cpu .* torch==2.13.0\+cu130 "
    ):
        choose_device("cuda")
    with pytest.raises(BadOptionError, match=r"'cuda:1' \(it finds no such card\).*nvidia-smi"):
        choose_device("cuda:1")


def fail_on_the_card(monkeypatch, cause):
    def fail(*_, **__):
        raise RuntimeError(f"CUDA error: {cause}\nFor debugging consider passing")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)


@pytest.mark.parametrize(
    ("cause", "fix"),
    [
        ("no kernel image is available", f"Run: {PIP} torch==2.13.0+cu130 {INDEX}/cu130"),
        ("the device is busy or unavailable", "See what nvidia-smi says of it"),
    ],
)
def test_a_card_that_torch_lists_and_fails_on_is_passed_over(
    machine, monkeypatch, caplog, cause, fix
):
    machine("2.13.0+cu126", "12.6", sm=120)
    fail_on_the_card(monkeypatch, cause)
    assert choose_device().type == "cpu"
    [line] = caplog.messages
    assert line.endswith(f"(CUDA error: {cause}). {fix}")
    with pytest.raises(BadOptionError) as caught:
        choose_device("cuda")
    assert line.endswith(caught.value.problem)


def test_a_full_card_is_an_error(monkeypatch):
    fail_on_the_card(monkeypatch, "out of memory")
    with pytest.raises(BadOptionError, match=r'\(CUDA error: out of memory\): stop what.*"cpu"$'):
        choose_device()


@pytest.fixture
def card(monkeypatch):
    card = SimpleNamespace(capability=(8, 6))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card.capability)
    monkeypatch.setattr(torch, "__version__", "2.13.0+cu130")
    kernels._runs_triton.cache_clear()
    yield card
    kernels._runs_triton.cache_clear()


def the_warning(caplog):
    with caplog.at_level(logging.WARNING):
        assert not any(kernels.has_triton(torch.device(n)) for n in ("cuda", "cuda:0", "cuda"))
    [warning] = caplog.messages
    assert "\n" not in warning
    return warning


@pytest.mark.parametrize(("capability", "hip"), [((9, 4), "6.4"), ((7, 5), None)])
def test_an_old_or_foreign_card_runs_plain_torch(card, monkeypatch, caplog, capability, hip):
    card.capability = capability
    monkeypatch.setattr(torch.version, "hip", hip)
    assert the_warning(caplog).endswith("an NVIDIA GPU, Ampere (RTX 30) or later.")


@pytest.mark.parametrize(
    ("triton", "cause"),
    [(None, "ModuleNotFoundError"), (SimpleNamespace(__version__="3.2.0"), "3.2.0 is too old")],
)
@pytest.mark.parametrize(
    ("platform", "wanted"), [("linux", "'triton==3.7.*'"), ("win32", "triton-windows==3.7.*")]
)
def test_the_triton_that_goes_with_torch_is_named(
    card, monkeypatch, caplog, triton, cause, platform, wanted
):
    monkeypatch.setitem(sys.modules, "triton", triton)
    monkeypatch.setattr(remedies, "sys", SimpleNamespace(platform=platform, executable="python"))
    warning = the_warning(caplog)
    assert cause in warning and warning.endswith(f"pip install --force-reinstall {wanted}")


@pytest.mark.parametrize(
    ("programs", "has_headers", "ending"),
    [
        ({"apt"}, True, "needs a C compiler. Run: sudo apt install gcc libc6-dev"),
        ({"apt", "gcc"}, False, "Python's headers. Run: sudo apt install python3.{minor}-dev"),
        ({"dnf"}, False, "Run: sudo dnf install gcc python3.{minor}-devel"),
        (set(), False, "Triton needs a C compiler and Python's headers."),
        (
            {"clang"},
            True,
            "(RuntimeError: It failed. Badly). Run: {pip} --force-reinstall 'triton==3.7.*'",
        ),
    ],
)
def test_what_tritons_launcher_lacks_is_named(
    card, monkeypatch, caplog, tmp_path, programs, has_headers, ending
):
    def fail(_):
        raise RuntimeError("It failed.\nBadly")

    monkeypatch.setattr(
        pytest.importorskip("legato.runtime.kernels.cuda.triton_probe"), "probe", fail
    )
    monkeypatch.setattr(shutil, "which", programs.__contains__)
    monkeypatch.setattr(sysconfig, "get_path", lambda _: tmp_path)
    monkeypatch.delenv("CC", raising=False)
    if has_headers:
        (tmp_path / "Python.h").touch()
    assert the_warning(caplog).endswith(ending.format(minor=sys.version_info.minor, pip=PIP))


def test_a_gpu_on_which_the_probe_runs_gets_the_kernels(card, monkeypatch, caplog):
    module = pytest.importorskip("legato.runtime.kernels.cuda.triton_probe")
    probe = module.probe
    monkeypatch.setattr(module, "probe", lambda _: probe(torch.device(triton_interpreter.DEVICE)))
    assert kernels.has_triton(torch.device("cuda")) and not caplog.messages
