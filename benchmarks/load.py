"""Callers against one server: as many as piper-tts could feed, then far more.

python benchmarks/load.py
"""

import asyncio
import statistics
from time import perf_counter

import httpx
from harness import piper_tts
from load_tools import (
    BUFFER_SECONDS,
    PARAGRAPH,
    Targets,
    arguments,
    listen,
    milliseconds,
    piper_parser,
    piper_server,
    sample_during,
)

from legato.errors import OverloadedError
from legato.runtime.devices.cores import usable_cores
from legato.session.scheduling.tunables import PATIENCE
from legato.stream_server.bench.trace import Trace
from legato.stream_server.client import Client

ARRIVAL_SECONDS = 0.3


def measure_piper(model, runs):
    """Its audio seconds a second, and its seconds to first audio, with one caller."""
    voice = piper_tts(model, usable_cores())
    speeds, firsts = [], []
    for _ in range(runs + 1):
        started, arrivals, audio = perf_counter(), [], 0.0
        for chunk in voice.synthesize(PARAGRAPH):
            arrivals.append(perf_counter() - started)
            audio += len(chunk.audio_float_array) / chunk.sample_rate
        speeds.append(audio / arrivals[-1])
        firsts.append(arrivals[0])
    return statistics.median(speeds[1:]), statistics.median(firsts[1:])


async def offer(url, callers, apart):
    """Return the admitted callers' traces, how long each refusal took, and each health check."""
    admitted, refusals = [], []
    first = perf_counter() + 0.5

    async def call(index):
        # Timed from when the caller was due, so that a late benchmark cannot flatter the server.
        due = first + index * apart
        await asyncio.sleep(due - 0.25 - perf_counter())
        async with Client(url, seed=index) as client:
            await asyncio.sleep(due - perf_counter())
            try:
                admitted.append(await listen(client, PARAGRAPH, Trace(due)))
            except OverloadedError:
                refusals.append(perf_counter() - due)

    async with httpx.AsyncClient(trust_env=False) as http:

        async def check_health():
            started = perf_counter()
            (await http.get(f"{url}/health")).raise_for_status()
            return perf_counter() - started

        await check_health()
        calls = asyncio.gather(*map(call, range(callers)))
        _, health = await sample_during(calls, check_health, every=0.1)
    return admitted, refusals, health


def report(targets, admitted, refusals):
    firsts = [trace.arrivals[0] for trace in admitted]
    speech = statistics.mean(trace.audio_seconds for trace in admitted)
    print(
        f"  {len(admitted)} heard {speech:.1f} s each and {len(refusals)} refused; first audio "
        f"{milliseconds(statistics.median(firsts))} median, {milliseconds(max(firsts))} slowest; "
        f"{sum(len(trace.underruns(0)) for trace in admitted)} gaps with no buffer at all"
    )
    gaps = sum(len(trace.underruns(BUFFER_SECONDS)) for trace in admitted)
    targets.check_none("gaps with a 150 ms buffer", gaps)
    return max(firsts)


def full_house(targets, url, callers, piper_first):
    print(f"{callers} callers, one every {ARRIVAL_SECONDS} s")
    admitted, refusals, _ = asyncio.run(offer(url, callers, ARRIVAL_SECONDS))
    slowest = report(targets, admitted, refusals)
    targets.check_none("refused", len(refusals))
    target = f"{milliseconds(piper_first)}, piper-tts alone"
    targets.check("slowest first audio", milliseconds(slowest), target, slowest <= piper_first)


def overload(targets, url, callers, times):
    print(
        f"{times} times that: {times * callers} callers, one every {ARRIVAL_SECONDS / times:.2f} s"
    )
    admitted, refusals, health = asyncio.run(offer(url, times * callers, ARRIVAL_SECONDS / times))
    report(targets, admitted, refusals)
    if refusals:
        slowest, most = max(refusals), PATIENCE + 0.1
        targets.check("slowest refusal", milliseconds(slowest), milliseconds(most), slowest <= most)
    targets.check("slowest /health", milliseconds(max(health)), "200 ms", max(health) <= 0.2)


def main():
    given, targets = arguments(piper_parser(__doc__)), Targets()
    speed, piper_first = measure_piper(given.model, runs=1 if given.quick else 5)
    print(
        f"piper-tts on {usable_cores()} cores: {speed:.1f} audio seconds a second, "
        f"first audio after {milliseconds(piper_first)}"
    )
    callers = round(speed)
    with piper_server(given) as server:
        full_house(targets, server.url, callers, piper_first)
        # Three times piper-tts's load may all fit, so ten times shows the refusals.
        for times in (3,) if given.quick else (3, 10):
            overload(targets, server.url, callers, times)
    targets.exit()


if __name__ == "__main__":
    main()
