"""Callers who listen in real time and keep talking, shared among processes of their own.

with Audience(processes=8) as audience:
    run = await audience.measure(target, Load(concurrency=3200, ramp=12, duration=24))
"""

import asyncio
import gc
import multiprocessing
import os
import random
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import aclosing, suppress
from itertools import count
from multiprocessing.connection import Connection
from time import perf_counter
from typing import Self

from ...errors import BadInputError, LegatoError
from .callers import Target
from .load import Errand, Load, LoadRun, Progress, SimulatedCaller, watching_self

_PROGRESS_TICK = 0.5


class Audience:
    """Its processes are up once it is entered, so each ``measure`` starts at once."""

    def __init__(self, processes: int = 1) -> None:
        context = multiprocessing.get_context("spawn")
        far_end, self._leash = context.Pipe(duplex=False)
        # A pool each, since one pool could give two shares to the same process.
        self._pools = [
            ProcessPoolExecutor(1, context, _start_process, (far_end,)) for _ in range(processes)
        ]

    def __enter__(self) -> Self:
        # Frozen, the imported modules are not walked by collections in the middle of a timing.
        for started in [pool.submit(gc.freeze) for pool in self._pools]:
            started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._leash.close()
        for pool in self._pools:
            pool.shutdown()

    async def measure(
        self, target: Target, load: Load, progress: Progress | None = None
    ) -> LoadRun:
        """Call from now until ``load.ramp`` and ``load.duration`` have passed, with no warm-up."""
        if load.duration is None:
            raise BadInputError("an audience needs a load with a duration")
        # perf_counter is one clock for all the processes of a machine.
        start, seconds = perf_counter(), load.ramp + load.duration
        run = LoadRun(load, counted=(start + load.ramp, start + seconds))
        loop, callers, step = asyncio.get_running_loop(), range(load.concurrency), len(self._pools)
        try:
            shares = asyncio.gather(
                *(
                    loop.run_in_executor(pool, _share, target, run, callers[first::step])
                    for first, pool in enumerate(self._pools)
                )
            )
            while progress and not shares.done():
                progress(round(min(perf_counter() - start, seconds)), round(seconds))
                await asyncio.wait([shares], timeout=_PROGRESS_TICK)
            parts = await shares
        except BrokenExecutor:
            raise LegatoError("one of the bench's processes died; check for free memory") from None
        for part in parts:
            run.traces.extend(part.traces)
            run.carried_over.extend(part.carried_over)
            run.lags.extend(part.lags)
            run.cores.extend(part.cores)
        run.traces.sort(key=lambda trace: trace.start)
        return run


def _start_process(leash: Connection) -> None:
    """End with the audience, however that ends: the leash closes even if its holder is killed."""

    def follow() -> None:
        with suppress(EOFError):
            leash.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


def _share(target: Target, run: LoadRun, numbers: range) -> LoadRun:
    """Be the callers with these numbers, and fill in this process's copy of the run."""

    async def call_and_watch() -> None:
        opens, closes = run.counted
        async with asyncio.TaskGroup() as tasks:
            for number in numbers:
                tasks.create_task(_keep_talking(target, run, number))
            await asyncio.sleep(opens - perf_counter())
            async with watching_self(run):
                await asyncio.sleep(closes - perf_counter())

    asyncio.run(call_and_watch())
    return run


async def _keep_talking(target: Target, run: LoadRun, number: int) -> None:
    load, (opens, closes) = run.load, run.counted
    due = opens - load.ramp * random.Random(number).random()  # the same arrivals in every run
    async with aclosing(SimulatedCaller(target, load)) as line:
        for reply in count(number):
            if due >= closes:
                return
            await asyncio.sleep(due - perf_counter())
            errand = Errand(load.texts[reply % len(load.texts)], hang_up=closes)
            # One who connects for each try waits for that too, so it is timed.
            trace = await line.request(errand, due if load.reconnect else None)
            if due >= opens:
                run.traces.append(trace)
            elif perf_counter() >= opens:
                # Audio from the ramp's replies counts as it arrives, and a failure when it comes.
                (run.carried_over if trace.error is None else run.traces).append(trace)
            if trace.error is None:
                due = max(trace.start + trace.played_at(load.buffer), perf_counter())
            else:
                due = perf_counter() + load.retry
            if load.reconnect:
                await line.aclose()
