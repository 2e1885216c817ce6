"""Starts helper processes that never outlive this one. It needs only the standard library."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any


def start_python(
    *arguments: str, variables: Mapping[str, str] = {}, **streams: Any
) -> subprocess.Popen[bytes]:
    """Run this Python again, out of reach of the terminal's Ctrl-C."""
    program, environment = sys.executable, {**os.environ, **variables}
    if sys.platform != "win32":
        return subprocess.Popen(
            [program, *arguments], env=environment, start_new_session=True, **streams
        )
    # A virtual environment's python.exe only launches the real one, which is the one to watch
    # and to kill. This is how that launcher, and ``multiprocessing``, start it.
    if program != sys._base_executable:
        environment["__PYVENV_LAUNCHER__"], program = program, sys._base_executable
    child = subprocess.Popen(
        [program, *arguments], env=environment, creationflags=subprocess.CREATE_NO_WINDOW, **streams
    )
    end_with_this_process(child)
    return child


if sys.platform == "win32":
    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateJobObjectW.restype = ctypes.c_void_p
    _EXTENDED_LIMITS, _LIMIT_WORDS, _LIMIT_FLAGS = 9, 36, 4
    _KILL_ON_JOB_CLOSE = 0x2000

    @cache
    def _job() -> ctypes.c_void_p:
        """Windows kills a job's processes once its one handle closes, however this one ends."""
        job = ctypes.c_void_p(_kernel32.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * _LIMIT_WORDS)()
        limits[_LIMIT_FLAGS] = _KILL_ON_JOB_CLOSE
        _kernel32.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        return job

    def end_with_this_process(child: subprocess.Popen[bytes]) -> None:
        _kernel32.AssignProcessToJobObject(_job(), ctypes.c_void_p(child._handle))
