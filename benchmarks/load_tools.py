"""What the load benchmarks share: texts, timed callers, and targets that set the exit status."""

import argparse
import asyncio
import statistics
import sys
from time import perf_counter

from legato.models.registry import DEFAULT_MODEL
from legato.stream_server.bench.load import Load, measure
from legato.stream_server.bench.summary import summarize
from legato.stream_server.bench.trace import Trace
from legato.stream_server.client import Audio

SHORT = "Your table is ready whenever you are, so come in."
# About 25 seconds of speech in the default voice.
PARAGRAPH = (
    "The morning train left the station a few minutes late and slowly gathered speed along the "
    "river. Most of the passengers were reading or looking out at the fields, where the harvest "
    "had only just begun. A conductor walked through the carriages and asked to see every ticket. "
    "By the time they reached the coast the clouds had cleared, and the whole bay was shining. "
    "Nobody seemed to be in any hurry to leave the platform and walk into town."
)


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Piper voice")
    parser.add_argument("--quick", action="store_true", help="a shorter and noisier run")
    return parser.parse_args()


async def listen(client, text, trace=None):
    """Read one utterance as fast as it comes."""
    trace = trace or Trace(perf_counter())
    async for event in client.speak(text):
        if isinstance(event, Audio):
            trace.add(event.data, client.ready)
    return trace


async def sample_during(work, sample, every):
    """Await ``work`` while awaiting ``sample()`` again and again. Return both results."""
    task, samples = asyncio.ensure_future(work), []
    while not task.done():
        samples.append(await sample())
        await asyncio.wait([task], timeout=every)
    return task.result(), samples


def overload(target, texts, callers, seconds_each, duration):
    """Offer that many listeners for ``duration``, and report on those refused and the rest."""
    rate = callers / seconds_each
    load = Load(texts, round(rate * duration), rate=rate, warmup=0, cancels=0, buffer=0.15)
    run = asyncio.run(measure(target, load))
    found = summarize(run)
    first = found["first_audio_ms"]
    refusals = [trace.failed_at * 1000 for trace in run.traces if trace.error] or [0]
    median, slowest = statistics.median(refusals), max(refusals)
    print(
        f"{callers} callers of {seconds_each} s offered: {len(run.served)} of {len(run.traces)}",
        f"admitted, {found['underruns']} underruns, first audio p50 {first['p50']} ms,",
        f"p95 {first['p95']} ms, {found['throughput']} audio s/s,",
        f"refusals p50 {median:.0f} ms, slowest {slowest:.0f} ms:",
        *found["error_messages"],
    )


class Targets:
    def __init__(self):
        self._missed = 0

    def check(self, measure, figure, target, met):
        self._missed += not met
        print(f"  {'ok    ' if met else 'MISSED'} {measure}: {figure} (target: {target})")

    def exit(self):
        sys.exit(f"{self._missed} missed" if self._missed else 0)
