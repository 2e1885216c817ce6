"""Puts load on a server: a closed loop, an open loop, or a sweep over closed loops.

run = await measure(Target("http://127.0.0.1:8000", options={"seed": 1}), Load(concurrency=8))
print(summarize(run)["first_audio_ms"])
"""

import asyncio
import math
import random
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from time import perf_counter, process_time

from ...errors import (
    BadInputError,
    GenerationError,
    LegatoError,
    OverloadedError,
    UnauthorizedError,
)
from ..client import Done
from ..client.remote import ConnectionFailedError
from .callers import Caller, PacedText, Target
from .trace import Trace

TEXTS = (
    "Thanks for calling. I can move your booking to Thursday morning if that suits you better.",
    "The parcel left our depot at dawn and should reach your door before the end of the day.",
    "I found three trains this evening, and the fastest one leaves from platform nine.",
    "Sorry, I missed that. Could you say the name of the street one more time?",
    "Rain is likely after lunch, so take a coat if you plan to walk home along the river.",
)

_CONNECT_AHEAD = 0.5  # seconds between an open-loop caller connecting and its request
_CANCEL_PATIENCE = 5.0
_LAG_TICK = 0.01

Progress = Callable[[int, int], None]  # requests or seconds: so far, and in all


@dataclass(frozen=True, slots=True)
class Load:
    """What to send. ``rate`` makes the loop open: requests start on time, whatever came before."""

    texts: Sequence[str] = TEXTS
    requests: int = 20
    concurrency: int = 1
    rate: float | None = None  # mean requests a second
    tokens_per_second: float | None = None
    head_start: int = 0  # characters of a paced text that are sent at once
    warmup: int = 1
    cancels: int = 5  # further requests, each cancelled at its first audio
    buffer: float = 0.1  # seconds that the simulated listener waits before it plays
    timeout: float = 60.0  # seconds without audio after which a request has failed
    # These are for an `Audience`, which calls for a time and not for a number of requests.
    duration: float | None = None  # seconds that are counted
    ramp: float = 10.0  # seconds before those, over which the callers arrive
    retry: float = 2.0  # seconds from a refusal or a failure to the next try
    reconnect: bool = False  # a new connection for each try


@dataclass(frozen=True, slots=True)
class LoadRun:
    """Everything that was observed under one load."""

    load: Load
    traces: list[Trace] = field(default_factory=list)
    cancels: list[Trace] = field(default_factory=list)
    # How late the bench's own event loop ran, in seconds. Any timing may be late by as much.
    lags: list[float] = field(default_factory=list)
    cores: list[float] = field(default_factory=list)  # used by each of the bench's processes
    # An audience's counted time, and the replies that were asked for before it and reach into it.
    counted: tuple[float, float] = (-math.inf, math.inf)
    carried_over: list[Trace] = field(default_factory=list)

    @property
    def served(self) -> list[Trace]:
        return [trace for trace in self.traces if trace.error is None]


@dataclass(frozen=True, slots=True)
class Errand:
    """One request that a caller is to make."""

    text: str
    cancel: bool = False
    hang_up: float = math.inf  # the first audio after this time is the last that is read


class SimulatedCaller:
    """One caller. It keeps its connection, even when refused, and reconnects after a failure."""

    def __init__(self, target: Target, load: Load) -> None:
        self._target = target
        self._load = load
        self._stack = AsyncExitStack()
        self._caller: Caller | None = None

    async def connect(self) -> Caller:
        if self._caller is None:
            self._caller = await self._stack.enter_async_context(self._target.connect())
        return self._caller

    async def aclose(self) -> None:
        self._caller = None
        await self._stack.aclose()

    async def request(self, errand: Errand, scheduled: float | None = None) -> Trace:
        """Time a request from when it was scheduled, or else from when it is sent."""
        trace = Trace(perf_counter())
        try:
            caller = await self.connect()
            if scheduled is not None:
                await asyncio.sleep(scheduled - perf_counter())
            trace.start = perf_counter() if scheduled is None else scheduled
            await self.record(caller, errand, trace)
        except LegatoError as error:
            trace.error, trace.failed_at = str(error), perf_counter() - trace.start
            trace.refused = isinstance(error, OverloadedError)
            if not trace.refused:
                await self.aclose()
        return trace

    async def record(self, caller: Caller, errand: Errand, trace: Trace) -> None:
        patience, clock = self._load.timeout, asyncio.get_running_loop().time
        text = PacedText(
            errand.text, trace.start, self._load.tokens_per_second, self._load.head_start
        )
        try:
            async with asyncio.timeout(patience) as limit, aclosing(caller.speak(text)) as reply:
                async for item in reply:
                    if isinstance(item, Done):
                        trace.timings = item.timings
                        continue
                    trace.add(item, caller.ready)
                    if trace.start + trace.arrivals[-1] > errand.hang_up:
                        break
                    limit.reschedule(clock() + patience)
                    if errand.cancel:
                        limit.reschedule(None)
                        trace.cancel = await _time_cancel(caller, min(patience, _CANCEL_PATIENCE))
        except TimeoutError:
            raise ConnectionFailedError(f"the server sent no audio for {patience:g} s") from None
        if not trace.arrivals:
            raise GenerationError("the reply held no audio")


async def _time_cancel(caller: Caller, patience: float) -> float:
    asked = perf_counter()
    try:
        await asyncio.wait_for(caller.cancel(), patience)
    except TimeoutError:
        raise ConnectionFailedError(f"a cancel had no answer for {patience:g} s") from None
    return perf_counter() - asked


async def warm_up(target: Target, load: Load) -> None:
    """Raises if no request could succeed: the server is not there, or refuses the options."""
    async with aclosing(SimulatedCaller(target, load)) as line:
        caller = await line.connect()
        for text in islice(cycle(reversed(load.texts)), load.warmup):
            try:
                await line.record(caller, Errand(text), Trace(perf_counter()))
            except (BadInputError, UnauthorizedError):
                raise
            except LegatoError:
                return  # may be a passing fault, which is for the run to count


@asynccontextmanager
async def watching_self(run: LoadRun) -> AsyncIterator[None]:
    """Note in ``run`` how late this event loop is, and how much of a core this process takes."""

    async def watch_lag() -> None:
        while True:
            due = perf_counter() + _LAG_TICK
            await asyncio.sleep(_LAG_TICK)
            run.lags.append(max(0.0, perf_counter() - due))

    began, spent, watcher = perf_counter(), process_time(), asyncio.create_task(watch_lag())
    try:
        yield
    finally:
        watcher.cancel()
    run.cores.append((process_time() - spent) / (perf_counter() - began))


class _Runner:
    def __init__(self, target: Target, load: Load, progress: Progress | None) -> None:
        self.run = LoadRun(load)
        self._target = target
        self._load = load
        self._progress = progress
        texts = cycle(load.texts)
        cancels = load.cancels if target.answers_cancel else 0
        self._errands = [Errand(text) for text in islice(texts, load.requests)]
        self._errands += [Errand(text, cancel=True) for text in islice(texts, cancels)]

    async def closed_loop(self) -> None:
        count = min(self._load.concurrency, self._load.requests)
        connected = asyncio.Barrier(count)

        # Fixed shares, since a caller that is refused at once would use up a common queue.
        async def call(errands: Sequence[Errand]) -> None:
            async with aclosing(SimulatedCaller(self._target, self._load)) as line:
                # A failure to connect comes up again, and is counted, in the first request.
                await asyncio.gather(line.connect(), return_exceptions=True)
                await connected.wait()
                for errand in errands:
                    self._keep(errand, await line.request(errand))

        async with asyncio.TaskGroup() as tasks:
            for index in range(count):
                tasks.create_task(call(self._errands[index::count]))

    async def open_loop(self, rate: float) -> None:
        async def call(errand: Errand, scheduled: float) -> None:
            async with aclosing(SimulatedCaller(self._target, self._load)) as line:
                self._keep(errand, await line.request(errand, scheduled))

        arrivals = random.Random(0)  # the same Poisson arrivals for every server compared
        scheduled = perf_counter() + _CONNECT_AHEAD
        async with asyncio.TaskGroup() as tasks:
            for errand in self._errands:
                await asyncio.sleep(scheduled - _CONNECT_AHEAD - perf_counter())
                tasks.create_task(call(errand, scheduled))
                scheduled += arrivals.expovariate(rate)

    def _keep(self, errand: Errand, trace: Trace) -> None:
        (self.run.cancels if errand.cancel else self.run.traces).append(trace)
        if self._progress:
            self._progress(len(self.run.traces) + len(self.run.cancels), len(self._errands))


async def measure(target: Target, load: Load, progress: Progress | None = None) -> LoadRun:
    """Warm the server up, then put it under ``load``."""
    runner = _Runner(target, load, progress)
    await warm_up(target, load)
    async with watching_self(runner.run):
        await (runner.closed_loop() if load.rate is None else runner.open_loop(load.rate))
    runner.run.traces.sort(key=lambda trace: trace.start)
    return runner.run


async def sweep(
    target: Target,
    load: Load,
    passes: Callable[[LoadRun], bool],
    progress: Callable[[int], Progress | None] = lambda callers: None,
) -> list[LoadRun]:
    """Double the callers up to ``load.concurrency``, then bisect for the most that pass.

    Returns the runs in order of callers. Each caller makes at least two requests.
    """
    runs: list[LoadRun] = []
    good, bad = 0, None
    while good < load.concurrency and bad != good + 1:
        callers = min(max(1, 2 * good), load.concurrency) if bad is None else (good + bad) // 2
        level = replace(load, concurrency=callers, requests=max(load.requests, 2 * callers))
        runs.append(await measure(target, level, progress(callers)))
        if passes(runs[-1]):
            good = callers
        else:
            bad = callers
    return sorted(runs, key=lambda run: run.load.concurrency)
