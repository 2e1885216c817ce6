"""The thread that owns the device and steps every stream."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

import torch

from ..errors import GenerationError, LegatoError, OverloadedError
from . import turn
from .channel import wake
from .faults import report
from .job import Job
from .scheduler import plan


class Engine:
    """A turn is: catch up with the callers, plan, run. With nothing to do, the thread sleeps.

    ``prepare`` runs first, on the engine's thread, and its error is raised here.
    """

    def __init__(self, prepare: Callable[[], None]) -> None:
        self._condition = threading.Condition(threading.Lock())
        self._jobs: set[Job] = set()
        self._notified: dict[Job, None] = {}
        self._stopping = False
        self._end: LegatoError | None = None
        # Only these are looked at in a turn, so a stream that waits for its client costs nothing.
        self._runnable: dict[Job, None] = {}
        self._timers: dict[Job, float] = {}
        prepared: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._main, args=(prepare, prepared), name="legato-engine", daemon=True
        )
        self._thread.start()
        prepared.result()

    @property
    def alive(self) -> bool:
        return self._end is None

    def add(self, job: Job) -> None:
        with self._condition:
            if self._end:
                raise OverloadedError(str(self._end))
            self._jobs.add(job)

    def notify(self, job: Job) -> None:
        """Say that a job's channel has changed. Any thread may."""
        with self._condition:
            if job in self._jobs:
                self._notified[job] = None
                self._condition.notify()

    def close(self) -> None:
        """Fail what is open and end the thread, once its turn is over."""
        with self._condition:
            self._stopping = True
            self._condition.notify()
        self._thread.join()

    def _main(self, prepare: Callable[[], None], prepared: Future[None]) -> None:
        torch.set_grad_enabled(False)
        try:
            prepare()
        except BaseException as error:
            prepared.set_exception(error)
            return
        prepared.set_result(None)
        end: LegatoError = GenerationError("the server has shut down; try again when it is back")
        try:
            self._serve()
        except BaseException as error:
            end = GenerationError("the engine has stopped; the server needs a restart")
            report(error, "the engine")
        finally:
            self._fail_all(end)

    def _serve(self) -> None:
        changed: dict[Job, None] = {}
        busy = False
        while not self._stopping:
            changed |= self._catch_up(sleep=not busy)
            began = time.monotonic()
            self._refresh(changed)
            work = plan(self._runnable, time.monotonic())
            busy = bool(work.reads or work.steps)
            changed = dict.fromkeys(turn.run(work, began) if busy else ())

    def _catch_up(self, *, sleep: bool) -> dict[Job, None]:
        """Return the jobs that callers or timers have touched, waiting for one if asked to."""
        with self._condition:
            if sleep and not self._notified and not self._stopping:
                due = min(self._timers.values(), default=None)
                self._condition.wait(None if due is None else max(due - time.monotonic(), 0.0))
            jobs, self._notified = self._notified, {}
        now = time.monotonic()
        return jobs | {job: None for job, due in self._timers.items() if due <= now}

    def _refresh(self, jobs: dict[Job, None]) -> None:
        for job in jobs:
            due = None
            try:
                if not job.over and not job.channel.closed:
                    job.refresh(time.monotonic())
                    due = job.due_at
            except Exception as error:
                job.fail(error, "preparing the text")
            self._runnable.pop(job, None)
            self._timers.pop(job, None)
            if job.over or job.channel.closed:
                self._retire(job)
                continue
            if job.ready or job.wants_step:
                self._runnable[job] = None
            if due is not None:
                self._timers[job] = due
        wake(job.channel for job in jobs)

    def _retire(self, job: Job) -> None:
        with self._condition:
            self._jobs.discard(job)
        try:
            job.close()
        except Exception as error:
            report(error, "freeing a stream")

    def _fail_all(self, error: LegatoError) -> None:
        with self._condition:
            self._end = error
            jobs = list(self._jobs)
        for job in jobs:
            job.end_with(GenerationError(str(error)))
            self._retire(job)
        wake(job.channel for job in jobs)
