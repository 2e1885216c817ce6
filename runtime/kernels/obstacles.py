"""Says why the Triton kernels cannot run on a GPU, and gives the command that fixes that."""

import os
import shutil
import sys
import sysconfig
from itertools import compress
from pathlib import Path

import torch

from ..devices.remedies import AMPERE, pip_install, triton_for
from ..devices.shortage import ran_out

_OLDEST_TRITON = 3, 6
_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
# For each package manager: its command, the compiler's packages, and that of Python's headers.
_MANAGERS = {
    "apt": ("apt install", "gcc libc6-dev", f"{_PYTHON}-dev"),
    "dnf": ("dnf install", "gcc", f"{_PYTHON}-devel"),
    "pacman": ("pacman -S", "gcc", "python"),
}


def triton_obstacle(device: torch.device) -> str | None:
    # ROCm's cards also pass for CUDA ones, with a capability of 9 or more.
    if torch.version.hip or torch.cuda.get_device_capability(device) < AMPERE:
        return "The fused kernels need an NVIDIA GPU, Ampere (RTX 30) or later."
    install = f"Run: {pip_install('--force-reinstall', triton_for(torch.__version__))}"
    try:
        import triton
    except Exception as error:  # It may be missing, or its libraries may fail to load.
        return f"Triton cannot be imported ({_briefly(error)}). {install}"
    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        return f"Triton {triton.__version__} is too old. {install}"
    try:
        from .cuda.triton_probe import probe

        probe(device)
    except Exception as error:  # from a compiler, a cache folder or the driver
        if ran_out(error):
            raise
        return _missing_tools() or f"Triton fails on a test kernel ({_briefly(error)}). {install}"
    return None


def _missing_tools() -> str | None:
    """Triton builds each kernel's launcher as an extension module."""
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if sys.platform == "win32":  # Its Triton brings a compiler.
        advice = "Triton needs Python's headers, which an embedded Python lacks. Use python.org's."
        return None if has_headers else advice
    has_compiler = bool(os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))
    lacks = not has_compiler, not has_headers
    if not any(lacks):
        return None
    tools = compress(("a C compiler", "Python's headers"), lacks)
    needs = f"Triton needs {' and '.join(tools)}."
    for manager, (command, *packages) in _MANAGERS.items():
        if shutil.which(manager):
            return f"{needs} Run: sudo {command} {' '.join(compress(packages, lacks))}"
    return needs


def _briefly(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
