"""Finds NVIDIA's cards without importing torch, which takes seconds and hundreds of megabytes."""

import ctypes
import importlib.util
import runpy
import sys
from pathlib import Path
from typing import Any, NamedTuple

_NVIDIA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# The library is only a stub for linking, there is no card, or those asked for do not exist.
_NO_CARD = 34, 100, 101
_MAJOR, _MINOR = 75, 76  # the attributes that hold the compute capability


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    # The newest CUDA that its driver knows.
    cuda: tuple[int, int]


class DriverError(Exception):
    """NVIDIA's driver is installed, and does not start."""


def nvidia_gpus() -> list[Gpu]:
    """Those that this process is allowed to see."""
    try:
        driver = ctypes.CDLL(_NVIDIA_DRIVER)
    except OSError:
        return []
    if (status := driver.cuInit(0)) in _NO_CARD:
        return []
    if status:
        raise DriverError(f"CUDA error {status}")

    def ask(call: Any, *arguments: int) -> int:
        answer = ctypes.c_int()
        call(ctypes.pointer(answer), *arguments)
        return answer.value

    gpus, cuda = [], divmod(ask(driver.cuDriverGetVersion) // 10, 100)
    for index in range(ask(driver.cuDeviceGetCount)):
        device, name = ask(driver.cuDeviceGet, index), ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), device)
        major, minor = (ask(driver.cuDeviceGetAttribute, part, device) for part in (_MAJOR, _MINOR))
        gpus.append(Gpu(name.value.decode(errors="replace"), (major, minor), cuda))
    return gpus


class TorchBuild(NamedTuple):
    version: str
    cuda: str | None
    hip: str | None

    def has_driver(self, gpu: Gpu) -> bool:
        """A driver runs every release of its own major version of CUDA, and those before."""
        return self.cuda is not None and int(self.cuda.partition(".")[0]) <= gpu.cuda[0]


def torch_build() -> TorchBuild:
    """What torch was built for. It is imported only if the file that says so is missing."""
    package = None if "torch" in sys.modules else importlib.util.find_spec("torch")
    file = Path(package.origin).with_name("version.py") if package and package.origin else None
    if file and file.exists():
        constants = runpy.run_path(str(file))
    else:
        constants = vars(importlib.import_module("torch").version)
    return TorchBuild(constants["__version__"], constants["cuda"], constants.get("hip"))


def may_have_gpu() -> bool:
    """False only if torch would find none. Where there is any doubt, torch must be asked."""
    if "torch" in sys.modules:
        return True
    build = torch_build()
    try:
        return bool(build.hip) or any(map(build.has_driver, nvidia_gpus()))
    except DriverError:
        return False
