"""The process's standard output and error."""

import io
import os
import sys


def write_utf8() -> None:
    """Into a file or a pipe, Windows would write a code page that lacks most of the alphabets."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
