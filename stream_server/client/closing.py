"""Cleaning up after an object that its user may never close, as in a notebook."""

import os
import threading
import weakref
from collections.abc import Callable


class Closer:
    """Calls ``close`` once: when told to, when this is dropped, or as the program ends."""

    def __init__(self, close: Callable[[], object]) -> None:
        self._process = os.getpid()
        self._finalizer = weakref.finalize(self, _close_dropped, close, self._process)

    def close(self) -> None:
        if (pending := self._finalizer.detach()) and self._process == os.getpid():
            _, _, (close, _), _ = pending
            close()


def _close_dropped(close: Callable[[], object], process: int) -> None:
    if process != os.getpid():
        return  # A forked child has none of the threads that closing waits for.
    if threading.main_thread().is_alive():
        # The collector runs on any thread, even one that closing waits for.
        threading.Thread(target=close, name="legato-closing", daemon=False).start()
    else:
        close()
