from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from peers import peer, wait_for
from serving import running
from tone import ToneModel, tone_service

from legato.stream_server.config import Limits, ServerConfig


def _start(stack, model, max_streams, limits):
    service = stack.enter_context(tone_service(model, max_streams=max_streams))
    url = stack.enter_context(running(service, ServerConfig(limits=limits)))
    return SimpleNamespace(model=model, service=service, url=url)


@pytest.fixture(scope="session")
def _shared():
    with ExitStack() as stack:
        yield _start(stack, ToneModel(), 64, Limits())


@pytest.fixture(scope="session")
def _cramped():
    with ExitStack() as stack:
        yield _start(stack, ToneModel(word_times=False), 2, Limits(message_bytes=2000, contexts=2))


def _left_idle(server):
    yield server
    server.model.running.set()
    wait_for(lambda: not server.service.active and not server.model.open_generations)


@pytest.fixture
def server(_shared):
    """Every test also shows that its connections left no work behind."""
    yield from _left_idle(_shared)


@pytest.fixture
def cramped(_cramped):
    """Two streams, two contexts a socket, 2,000 bytes a message, and no word times."""
    yield from _left_idle(_cramped)


@pytest.fixture
def full(cramped):
    """The cramped server with no room left. ``full.release()`` makes some."""
    with ExitStack() as callers:
        for _ in range(2):
            caller = callers.enter_context(peer(cramped.url, "/v1/stream"))
            caller.send(type="text", text="forever")
            caller.send(type="end")
            caller.until_type("segment")

        def release():
            callers.close()
            wait_for(lambda: not cramped.service.active)

        yield SimpleNamespace(url=cramped.url, service=cramped.service, release=release)


@pytest.fixture(scope="session")
def impatient(_shared):
    """The URL of a server that allows one second of silence."""
    with running(_shared.service, ServerConfig(limits=Limits(idle_seconds=1))) as url:
        yield url
