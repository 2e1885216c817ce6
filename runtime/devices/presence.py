"""Rules a GPU out without importing torch, which takes seconds and hundreds of megabytes."""

import ctypes
import importlib.util
import runpy
import sys
from pathlib import Path

_NVIDIA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def may_have_gpu() -> bool:
    """False only if torch would find none. Where there is any doubt, torch must be asked."""
    if "torch" in sys.modules:
        return True
    package = importlib.util.find_spec("torch")
    if not (package and package.origin):
        return False
    try:
        # A few constants, which say what it was built for.
        build = runpy.run_path(str(Path(package.origin).with_name("version.py")))
    except OSError:
        return True
    return bool(build.get("hip") or (build.get("cuda") and _driver_has_a_card()))


def _driver_has_a_card() -> bool:
    """CUDA begins with this same call, which fails if no card is visible."""
    try:
        return bool(ctypes.CDLL(_NVIDIA_DRIVER).cuInit(0) == 0)
    except OSError:
        return False
