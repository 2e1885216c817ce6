"""Lets one thread start a model on a GPU on which another thread is serving."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# While it is entered, the thread that serves gives the device no work.
Pause: TypeAlias = Callable[[], AbstractContextManager[object]]

hosts_pause: ContextVar[Pause | None] = ContextVar("hosts_pause", default=None)


@contextmanager
def as_guest(pause: Pause) -> Iterator[None]:
    """Each graph that this thread captures meanwhile is recorded within a ``pause``."""
    earlier = hosts_pause.set(pause)
    try:
        yield
    finally:
        hosts_pause.reset(earlier)
