"""The vendors' own clients, unmodified, against a real server with the real default voice."""

import socket
from types import SimpleNamespace

import numpy as np
import pytest
from peers import speak, wait_for
from recordings import assert_sounds_like, decode
from serving import running
from tone import ToneModel, tone_service

from legato.stream_server.config import ServerConfig

KEY = "the-key"


class Seeded:
    """The service with one seed for all, since most clients have no way to send one."""

    def __init__(self, service):
        self._service = service

    def __getattr__(self, name):
        return getattr(self._service, name)

    async def resolve(self, options, *format_):
        return await self._service.resolve({"seed": 7, **options}, *format_)


@pytest.fixture(scope="session")
def _legato(piper_service):
    service = Seeded(piper_service)
    with running(service, ServerConfig(api_key=KEY)) as url:
        yield SimpleNamespace(
            service=service,
            url=url,
            ws=url.replace("http", "ws"),
            key=KEY,
            native=lambda *parts, **options: speak(url, *parts, api_key=KEY, **options),
        )


@pytest.fixture
def legato(_legato):
    """``legato.native(...)`` is the speech that a client must get, from ``/v1/stream``."""
    yield _legato
    wait_for(lambda: not _legato.service.active)


@pytest.fixture(scope="session")
def untimed():
    """A server whose model knows no word times, as Higgs and OmniVoice do not."""
    model = ToneModel(word_times=False, frames_per_step=10)
    with tone_service(model, max_streams=8) as service, running(service) as url:
        yield SimpleNamespace(url=url, ws=url.replace("http", "ws"), key=KEY)


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """Stop, and fail on, any attempt of a client to reach another machine."""
    blocked = []

    def guard(function, host_of):
        def guarded(*arguments, **keywords):
            if (host := host_of(*arguments, **keywords)) not in ("127.0.0.1", b"127.0.0.1"):
                blocked.append(host)
                raise OSError(f"tests may not reach {host}")
            return function(*arguments, **keywords)

        return guarded

    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setattr(
        socket, "getaddrinfo", guard(socket.getaddrinfo, lambda host, *_, **__: host)
    )
    monkeypatch.setattr(socket.socket, "connect", guard(socket.socket.connect, lambda _, to: to[0]))
    yield
    assert blocked == []


@pytest.fixture(params=["🎉", "---"], ids=["emoji", "rule"])
def wordless(request):
    return request.param


@pytest.fixture
def is_brief_silence():
    """Whether FFmpeg decodes a file, to some silence and no more."""

    def check(file):
        heard = decode(file, 8000)
        return 0 < len(heard) < 0.3 * 8000 and np.abs(heard).max() < 1e-3

    return check


@pytest.fixture
def sounds_like():
    return assert_sounds_like
