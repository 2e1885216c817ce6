"""Starts helper processes. The scripts use this too, so it needs only the standard library."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

if sys.platform == "win32":
    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateJobObjectW.restype = ctypes.c_void_p
    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION: its number, its size in words, and its word of flags.
    _LIMITS, _LIMITS_WORDS, _FLAGS_WORD = 9, 36, 4
    _KILL_ON_JOB_CLOSE = 0x2000

    @cache
    def _job() -> ctypes.c_void_p:
        """Windows kills a job's processes when its one handle closes, however this process ends."""
        job = ctypes.c_void_p(_kernel32.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * _LIMITS_WORDS)()
        limits[_FLAGS_WORD] = _KILL_ON_JOB_CLOSE
        _kernel32.SetInformationJobObject(job, _LIMITS, limits, ctypes.sizeof(limits))
        return job

    def end_with_this_process(child: Any) -> None:
        _kernel32.AssignProcessToJobObject(_job(), ctypes.c_void_p(child._handle))


def start_python(
    *arguments: str, variables: Mapping[str, str], **streams: Any
) -> subprocess.Popen[bytes]:
    """Run this Python again, out of reach of the terminal's Ctrl-C.

    Only Windows lets a parent see to its child's end. Elsewhere the child must watch for it.
    """
    program, environment = sys.executable, {**os.environ, **variables}
    if sys.platform == "win32":
        # A virtual environment's python.exe only launches the real one, which is the one to watch
        # and to kill. This is how that launcher, and ``multiprocessing``, start it.
        if (real := getattr(sys, "_base_executable", program)) != program:
            environment["__PYVENV_LAUNCHER__"], program = program, real
        flags = subprocess.CREATE_NO_WINDOW
        child = subprocess.Popen(
            [program, *arguments], env=environment, creationflags=flags, **streams
        )
        end_with_this_process(child)
        return child
    return subprocess.Popen(
        [program, *arguments], env=environment, start_new_session=True, **streams
    )
