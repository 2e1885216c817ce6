"""Keeps a few worker processes of one phonemiser, and lends each to one thread at a time."""

import json
import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from ...errors import GenerationError
from ...runtime.processes import start_python

log = logging.getLogger(__name__)

# How often a worker's keeper looks at it.
_WATCH_SECONDS = 0.25
# piper-tts leaks every clause that it reads, so a worker is retired at this many times its size.
_MOST_GROWTH = 3
# Unlike ``multiprocessing``, this never runs the parent's main module again.
_PROGRAM = (
    "import sys; _, engine, parent, deadline, *sys.path = sys.argv; "
    f"from {__package__}.worker import main; main(engine, int(parent), int(deadline))"
)


class Limits(NamedTuple):
    workers: int
    answer_seconds: int
    start_seconds: int


class _Worker:
    def __init__(self, engine: str, deadline: int) -> None:
        self.process = start_python(
            *("-c", _PROGRAM, engine, str(os.getpid()), str(deadline), *sys.path),
            variables={"ORT_DISABLE_TELEMETRY": "1", "PYTHONUTF8": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._due_at = math.inf
        self._overdue = False
        self.retired = False

    @property
    def usable(self) -> bool:
        return not (self._overdue or self.retired) and self.process.poll() is None

    def ask(self, request: object | None, seconds: int) -> Any:
        """Send a request, if any, and wait for an answer. If none comes, end the process."""
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        self._due_at = time.perf_counter() + seconds
        try:
            if request is not None:
                requests.write(f"{json.dumps(request)}\n".encode())
                requests.flush()
            return json.loads(answers.readline())
        except BaseException as error:
            # Even after a KeyboardInterrupt, since its next answer would go to the wrong caller.
            self.stop()
            if not isinstance(error, OSError | ValueError):
                raise
            cause = f"it took over {seconds} s" if self._overdue else self._ending()
            return {"error": f"{cause}. Try again, or reword the text" if request else cause}
        finally:
            self._due_at = math.inf

    def await_start(self, seconds: int) -> str:
        """Wait for its first line, and say what went wrong, if anything."""
        timer = threading.Timer(seconds, self._expire)
        timer.start()
        try:
            return str(self.ask(None, seconds).get("error", ""))
        finally:
            timer.cancel()

    def watch(self) -> None:
        """Return once the process has ended, and end it if an answer is overdue."""
        first = self._memory()
        while self.process.poll() is None:
            time.sleep(_WATCH_SECONDS)
            if time.perf_counter() > self._due_at:
                self._expire()
            memory = self._memory()
            first = first or memory
            self.retired |= memory > _MOST_GROWTH * first

    def _memory(self) -> int:
        """0 if it cannot be told, as when no file descriptor is left to read it with."""
        try:
            return psutil.Process(self.process.pid).memory_info().rss
        except (psutil.Error, OSError):
            return 0

    def _expire(self) -> None:
        self._overdue = True
        self.process.kill()

    def stop(self) -> None:
        self.process.kill()
        with suppress(OSError):
            self.process.__exit__(None, None, None)

    def _ending(self) -> str:
        status = self.process.returncode
        return f"its process ended ({signal.strsignal(-status) if status < 0 else status})"


class Pool:
    """While there is room, one more worker is kept than is in use.

    So nobody waits for a worker that has hung, or for the start of one that replaces it.
    """

    def __init__(self, engine: str, limits: Limits) -> None:
        self._engine = engine
        self._limits = limits
        self._changed = threading.Condition()
        self._workers: set[_Worker] = set()
        self._unready: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._starting = False
        self._start_error = ""
        self._closed = False

    def ask(self, request: object) -> Any:
        """A worker's answer. Any thread may call this."""
        worker = self._take()
        try:
            answer = worker.ask(request, self._limits.answer_seconds)
        finally:
            self._put_back(worker)
        if "error" in answer:
            raise GenerationError(f"the phonemiser failed: {answer['error']}")
        return answer

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for worker in self._workers | self._unready:
                worker.process.kill()
                worker.process.wait()
            self._changed.notify_all()

    def _take(self) -> _Worker:
        with self._changed:
            while not self._closed:
                while self._idle:
                    # The one that was last used has the warmest caches.
                    worker = self._idle.pop()
                    if worker.usable:
                        self._keep_a_spare()
                        return worker
                    self._drop(worker)
                self._keep_a_spare()
                self._changed.wait()
                if self._start_error and not self._workers:
                    raise GenerationError(f"the phonemiser could not start: {self._start_error}")
        raise GenerationError("the phonemiser has been closed")

    def _put_back(self, worker: _Worker) -> None:
        with self._changed:
            if worker.usable:
                self._idle.append(worker)
                self._changed.notify()
            else:
                self._drop(worker)

    def _drop(self, worker: _Worker) -> None:
        worker.stop()
        self._workers.discard(worker)
        if not (self._closed or worker.retired):
            log.warning("a phonemiser process has ended with status %d", worker.process.wait())
        self._keep_a_spare()

    def _keep_a_spare(self) -> None:
        wanted = 2 if self._idle else self._limits.workers
        if len(self._workers) < wanted and not (self._starting or self._closed):
            threading.Thread(target=self._keep, name="legato-phonemizer", daemon=True).start()
            self._starting = True

    def _keep(self) -> None:
        """One worker's whole life. Linux kills a worker when the thread that started it ends."""
        try:
            with self._changed:  # so that `close` cannot miss it
                if self._closed:
                    return
                worker = _Worker(self._engine, self._limits.answer_seconds)
                self._unready.add(worker)
        except OSError as error:
            self._started(None, str(error))
            return
        if problem := worker.await_start(self._limits.start_seconds):
            worker.stop()
            self._started(None, problem)
            return
        self._started(worker, "")
        worker.watch()
        with self._changed:
            if worker in self._idle:
                self._idle.remove(worker)
                self._drop(worker)

    def _started(self, worker: _Worker | None, error: str) -> None:
        with self._changed:
            self._starting, self._start_error = False, error
            self._unready.clear()
            if worker and self._closed:
                worker.stop()
            elif worker:
                self._workers.add(worker)
                self._idle.insert(0, worker)
                self._keep_a_spare()
            self._changed.notify_all()
