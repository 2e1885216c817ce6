"""How a server's processes are told to stop, on every system."""

import _thread
import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import cache

if sys.platform == "win32":
    STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGBREAK
else:
    STOPS = signal.SIGINT, signal.SIGTERM


def exit_at_a_stop() -> None:
    """For as long as there is nothing to save."""
    # Windows does not wake a thread that waits, as for a download, to run a handler.
    handler = signal.SIG_DFL if sys.platform == "win32" else lambda *_: os._exit(0)
    for number in STOPS:
        signal.signal(number, handler)


def stop_when(happened: Callable[[], object]) -> None:
    """Stop as at SIGTERM once the call returns. On Windows, no process can send another that."""

    def wait() -> None:
        happened()
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            os._exit(0)
        _thread.interrupt_main(signal.SIGTERM)

    threading.Thread(target=wait, name="stop", daemon=True).start()


if sys.platform == "win32":
    _CLOSE_EVENT = 2
    # Of the five that Windows allows. The rest is for telling callers that they are cut off.
    _CLOSING_GRACE_SECONDS = 3.0

    @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)
    def _on_console_event(event: int) -> bool:
        """It has a thread of its own, and after a close the process ends once it returns."""
        if event != _CLOSE_EVENT:
            return False
        while True:
            _thread.interrupt_main(signal.SIGTERM)
            time.sleep(_CLOSING_GRACE_SECONDS)


@cache
def stop_if_the_window_closes() -> None:
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetConsoleCtrlHandler(_on_console_event, True)
