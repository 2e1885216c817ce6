"""Pytest hooks. Tests marked ``real_time`` mostly wait, so they run only beside one another."""

import functools
from pathlib import Path

import pytest

# The longest of those files, so that the others all run beside it.
FIRST = "tests/web/test_playback.py"
# Many short files, so that both processes are busy to the end.
LAST = ("tests/session/", "tests/text/")
_KEPT = pytest.StashKey()


def is_real_time(item):
    return item is not None and item.get_closest_marker("real_time") is not None


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Those in real time come first, when there is no long test to wait for."""
    yield
    items.sort(
        key=lambda item: (
            not item.nodeid.startswith(FIRST),
            not is_real_time(item),
            item.nodeid.startswith(LAST),
        )
    )


@functools.cache
def lock(folder, name):
    return (folder / name).open("w")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if not hasattr(item.config, "workerinput"):
        return (yield)
    import fcntl  # which Windows lacks, so there scripts/test runs one process

    folder, kind = Path(item.config.option.basetemp).parent, is_real_time(item)
    queue, own, other = (lock(folder, f"turn-{name}") for name in ("queue", kind, not kind))
    if not item.session.stash.get(_KEPT, False):
        # Without the queue, tests of one kind could keep the other waiting for ever.
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_UN)
        fcntl.flock(own, fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
    try:
        return (yield)
    finally:
        # Giving way between two such tests would leave a core idle beside the other process too.
        stopping = item.session.shouldfail or item.session.shouldstop
        item.session.stash[_KEPT] = kind and is_real_time(nextitem) and not stopping
        if not item.session.stash[_KEPT]:
            fcntl.flock(own, fcntl.LOCK_UN)
