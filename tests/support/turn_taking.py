"""Pytest hooks. A test marked ``alone`` listens in real time, so no other runs beside it."""

import functools
from pathlib import Path

import pytest

# Many short files, so that both processes are busy to the end.
LAST = ("tests/session/", "tests/text/")
_KEPT = pytest.StashKey()


def is_alone(item):
    return item is not None and item.get_closest_marker("alone") is not None


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Files with tests that run alone come first, when there is no long test to wait for."""
    yield
    first = {item.path for item in items if is_alone(item)}
    items.sort(key=lambda item: (item.path not in first, item.nodeid.startswith(LAST)))


@functools.cache
def locks(folder):
    return (folder / "queue").open("w"), (folder / "run").open("w")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if not hasattr(item.config, "workerinput"):
        return (yield)
    import fcntl  # which Windows lacks, so there scripts/test runs one process

    queue, run = locks(Path(item.config.option.basetemp).parent)
    if not item.session.stash.get(_KEPT, False):
        # Without the queue, tests that share could keep one that cannot waiting for ever.
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(run, fcntl.LOCK_EX if is_alone(item) else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
    try:
        return (yield)
    finally:
        # Giving way between two such tests would have the other process run alone as well.
        stopping = item.session.shouldfail or item.session.shouldstop
        item.session.stash[_KEPT] = is_alone(item) and is_alone(nextitem) and not stopping
        if not item.session.stash[_KEPT]:
            fcntl.flock(run, fcntl.LOCK_UN)
