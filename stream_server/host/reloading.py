"""Reads a server's settings again and puts them in force: all that can change, or nothing."""

import logging
import queue
import signal
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, TypeAlias

from ...errors import LegatoError
from ...models.description import Description
from ...session.lineup import Lineup
from ...session.messages import Fault
from ..config import ServerConfig, Setup
from ..failures import ConfigError
from .listener import load_certificate

if TYPE_CHECKING:
    from ...session.service import Service

log = logging.getLogger(__name__)

# The names of what was "added", "replaced" and "removed", and of what "needs_restart".
Report: TypeAlias = dict[str, list[str]]

# Any other flag needs a restart. So does turning TLS on or off.
_RELOADED = {"model", "alias", "api_key", "pronunciations"}
_TLS = {"tls_cert", "tls_key"}


class SetupSource(Protocol):
    def read(self) -> Setup: ...

    def placing(self) -> AbstractContextManager[None]: ...


class Target(Protocol):
    """One server, or all the replicas of a cluster."""

    def prepare(self, setup: Setup) -> Report:
        """Do all that can fail. Callers see none of it."""

    def commit(self) -> None: ...

    def settle(self) -> None:
        """Free what is not in use, whether or not there was a commit."""


class Reloader:
    """Takes SIGHUP from the moment that it is made, and acts on requests once it is started."""

    def __init__(self, source: SetupSource) -> None:
        self.is_busy = False
        self._source = source
        # A signal handler may put into this kind of queue.
        self._requests: queue.SimpleQueue[Future[Report | Fault]] = queue.SimpleQueue()
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: self.request())

    def start(self, target: Target, started: Setup) -> None:
        self._started = self._current = started
        threading.Thread(target=self._serve, args=(target,), name="reload", daemon=True).start()

    def request(self) -> Future[Report | Fault]:
        """All who ask while a reload runs share the next one."""
        outcome: Future[Report | Fault] = Future()
        self._requests.put(outcome)
        return outcome

    def _serve(self, target: Target) -> None:
        while True:
            waiting = [self._requests.get()]
            waiting += [self._requests.get() for _ in range(self._requests.qsize())]
            self.is_busy = True
            outcome = self._attempt(target)
            try:
                target.settle()  # By now no traceback holds a model that failed.
            except Exception:
                log.exception("a reload could not free what it left unused")
            self.is_busy = False
            for each in waiting:
                each.set_result(outcome)

    def _attempt(self, target: Target) -> Report | Fault:
        try:
            report = self._reload(target)
        except LegatoError as error:
            problem = " ".join(str(error).split())
        except Exception as error:
            log.exception("a reload failed")
            problem = f"{type(error).__name__}: {error!s:.200}"
        else:
            log.info("reloaded", extra={"fields": {n: ",".join(v) for n, v in report.items() if v}})
            if names := report["needs_restart"]:
                log.warning("these have changed, but need a restart: %s", ", ".join(names))
            return report
        log.error("nothing was reloaded: %s", problem)
        return Fault(ConfigError(f"nothing was reloaded: {problem}"))

    def _reload(self, target: Target) -> Report:
        asked = self._source.read()
        setup, needs_restart = _within_reach(asked, self._started, self._current)
        if _has_keys(self._current) and not _has_keys(setup):
            # A file that is read while an editor saves it may be empty.
            raise ConfigError("it would leave the server with no key; restart it if that is meant")
        load_certificate(setup.server)
        with self._source.placing():
            report = target.prepare(setup)
        target.commit()
        self._current = setup
        return report | {"needs_restart": needs_restart}


def _within_reach(asked: Setup, started: Setup, current: Setup) -> tuple[Setup, list[str]]:
    """What can be put in force of what is asked, and the names of the rest."""
    keeps_scheme = bool(asked.server.tls_cert) == bool(started.server.tls_cert)
    reloaded, tls = (
        (_RELOADED | _TLS, asked.server) if keeps_scheme else (_RELOADED, current.server)
    )
    service = replace(
        started.service,
        models=asked.service.models,
        aliases=asked.service.aliases,
        pronunciations=asked.service.pronunciations,
        teams=asked.service.teams,
        dictionaries=asked.service.dictionaries,
    )
    server = replace(
        started.server, api_key=asked.server.api_key, tls_cert=tls.tls_cert, tls_key=tls.tls_key
    )
    changed = {name for name, value in asked.flags.items() if value != started.flags[name]}
    return Setup(service, server, started.flags), sorted(changed - reloaded)


def _has_keys(setup: Setup) -> bool:
    return bool(setup.server.api_key or setup.service.teams)


class ServiceTarget:
    """``switch`` returns once every front end that takes callers has switched."""

    def __init__(self, service: "Service", switch: Callable[[Lineup, ServerConfig], None]) -> None:
        self._service = service
        self._switch = switch
        self._prepared: tuple[Lineup, ServerConfig] | None = None
        self._log_models(service.models)

    def prepare(self, setup: Setup) -> Report:
        lineup = self._service.prepare(setup.service)
        self._prepared = lineup, setup.server
        return _changes(self._service.models, lineup.models)

    def commit(self) -> None:
        assert self._prepared
        before = self._service.models
        self._switch(*self._prepared)
        self._log_models(model for model in self._service.models if model not in before)

    def settle(self) -> None:
        self._prepared = None
        self._service.settle()

    def _log_models(self, models: Iterable[Description]) -> None:
        service = self._service
        for model in models:
            decoder = service.engine.models[model.number].decoder
            fields = {
                "model": model.name,
                "device": decoder.device,
                "backend": decoder.kernel,
                "capacity": service.capacity(model),
                "max_streams": service.config.max_streams,
            }
            log.info("serving", extra={"fields": fields})


def _changes(before: Sequence[Description], after: Sequence[Description]) -> Report:
    gone = {model.name for model in before if model not in after}
    new = {model.name for model in after if model not in before}
    return {
        "added": sorted(new - gone),
        "replaced": sorted(new & gone),
        "removed": sorted(gone - new),
    }
