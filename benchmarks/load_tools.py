"""What the load benchmarks share: texts, timed callers, and targets that set the exit status."""

import argparse
import asyncio
import statistics
import sys
from time import perf_counter

from harness import add_server_arguments, processor, server_tree

from legato.stream_server.bench.load import Load, measure
from legato.stream_server.bench.summary import summarize
from legato.stream_server.bench.trace import Trace
from legato.stream_server.client import Audio, Client, Segment

BUFFER_SECONDS = 0.15
CALLERS_A_PROCESS = 400
SHORT = "Your table is ready whenever you are, so come in."
# About 25 seconds of speech in the default voice.
PARAGRAPH = (
    "The morning train left the station a few minutes late and slowly gathered speed along the "
    "river. Most of the passengers were reading or looking out at the fields, where the harvest "
    "had only just begun. A conductor walked through the carriages and asked to see every ticket. "
    "By the time they reached the coast the clouds had cleared, and the whole bay was shining. "
    "Nobody seemed to be in any hurry to leave the platform and walk into town."
)


def piper_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default="en_US-ljspeech-medium", help="a Piper voice")
    parser.add_argument("--quick", action="store_true", help="a shorter and noisier run")
    add_server_arguments(parser)
    return parser


def arguments(parser):
    """Read the command line, and say what is being measured."""
    given = parser.parse_args()
    print(f"{given.model} on {processor()}")
    return given


def piper_server(given, *flags):
    flags = ("--device", "cpu", *flags, *given.serve_flags)
    return server_tree(given.model, *flags, command=given.server)


def milliseconds(seconds):
    return f"{1000 * seconds:.0f} ms"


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


def capacity(target):
    """The listeners that it could feed: audio seconds a second, for callers that never pause."""
    run = asyncio.run(measure(target, Load(concurrency=4, requests=32, cancels=0)))
    return round(summarize(run)["throughput"])


def overload(target, texts, callers, seconds_each, duration):
    """Offer that many listeners for ``duration``, and report on those refused and the rest."""
    rate = callers / seconds_each
    load = Load(
        texts, round(rate * duration), rate=rate, warmup=0, cancels=0, buffer=BUFFER_SECONDS
    )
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


class AudienceTable:
    """Prints each row as it comes, so that a run that is cut short still leaves figures."""

    def __init__(self, *more_headers):
        self._headers = ("Callers", "Served", "Refused", "Failed", "With a gap", "First p50")
        self._headers += ("p95 ms", "Audio s/s", "Callers' cores", *more_headers)
        self._print(self._headers)

    def add(self, name, found, *more):
        """``found`` is a run's summary."""
        counts = found["served"], found["refusals"], failures(found)
        figures = found["first_audio_ms"]["p50"], found["first_audio_ms"]["p95"]
        rounded = ("-" if x is None else round(x) for x in (*figures, found["throughput"]))
        gaps, cores = found["requests_with_underruns"], f"{found['bench_cores']:.2f}"
        self._print((name, *counts, gaps, *rounded, cores, *more))
        if failures(found):
            for message, count in list(found["error_messages"].items())[:4]:
                print(f"    {count} × {message}", flush=True)

    def _print(self, cells):
        columns = zip(cells, self._headers, strict=True)
        print(*(f"{cell:>{len(header)}}" for cell, header in columns), sep="  ", flush=True)


def failures(found):
    return found["errors"] - found["refusals"]


class Targets:
    def __init__(self):
        self._missed = 0

    def check(self, measure, figure, target, met):
        self._missed += not met
        print(f"  {'ok    ' if met else 'MISSED'} {measure}: {figure} (target: {target})")

    def check_none(self, measure, count):
        self.check(measure, count, 0, count == 0)

    def check_change(self, measure, before, after, unit, most):
        """A negative ``most`` is the furthest that the figure may fall."""
        change = after / before - 1
        figure = f"{before:.1f} then {after:.1f} {unit}, {change:+.1%}"
        self.check(measure, figure, f"{most:+.0%} at worst", change / most <= 1)

    def exit(self):
        sys.exit(f"{self._missed} missed" if self._missed else 0)


async def frames_a_segment(url, text, frames, **options):
    """The ``max_frames`` that makes a reply so many frames long, however a server cuts its text.

    Seeded weights never end a segment, so that option is each segment's length.
    """
    async with Client(url, max_frames=1, **options) as client:
        segments = sum([isinstance(event, Segment) async for event in client.speak(text)])
    each = round(frames / segments)
    print(f"A reply is {segments} segments of {each} frames", flush=True)
    return each
