"""Whether Kokoro on a CPU feeds everyone whom it admits, when "Sure." comes before a long sentence.

    python benchmarks/kokoro_callers.py [--model FOLDER] [--callers N] [--seconds S]

Callers listen in real time with no buffer at all, ask for another reply as soon as one has played,
and retry when they are refused. Every other reply is sent word by word.
"""

import argparse
import asyncio
import itertools
import re
from statistics import median
from time import perf_counter

from harness import add_server_arguments, server_tree
from load_tools import Targets, arguments, listen, milliseconds

from legato.errors import OverloadedError
from legato.stream_server.bench.trace import Trace
from legato.stream_server.client import Client

REPLIES = (
    "Sure. I have moved your appointment to the first free morning next week and sent a short "
    "note to the clinic so that they know why.",
    "Sure. We can go through each of the remaining questions about your insurance and the "
    "documents that you will need to bring along with you tomorrow.",
    "Sure. The parcel left our warehouse early this morning and should reach your local depot "
    "in time for the driver to bring it round before noon.",
)
WORDS_A_SECOND = 50


async def word_by_word(text):
    for word in re.findall(r"\s*\S+", text):
        yield word
        await asyncio.sleep(1 / WORDS_A_SECOND)


async def hear(client, turn):
    text = REPLIES[turn % len(REPLIES)]
    return await listen(client, word_by_word(text) if turn % 2 else text, Trace(perf_counter()))


def check_gaps(targets, traces):
    gaps = [underrun.late for trace in traces for underrun in trace.underruns(0)]
    longest = f", the longest {milliseconds(max(gaps))}" if gaps else ""
    targets.check("gaps", f"{len(gaps)} in {len(traces)} replies{longest}", 0, not gaps)


async def alone(targets, url):
    print("One caller")
    async with Client(url) as client:
        traces = [await hear(client, turn) for turn in range(2 * len(REPLIES))]
        opening = await listen(client, "Sure.")
    check_gaps(targets, traces)
    whole, streamed = (median(trace.arrivals[0] for trace in traces[n::2]) for n in (0, 1))
    print(
        f"  first audio: {milliseconds(whole)}; word by word, {milliseconds(streamed)};",
        f'of "Sure." alone, {milliseconds(opening.arrivals[0])}',
    )


async def crowd(targets, url, callers, seconds):
    print(f"{callers} callers for {seconds} s")
    start, traces, refusals = perf_counter(), [], itertools.count()

    async def call(number):
        await asyncio.sleep(number / callers)
        async with Client(url) as client:
            turn = number
            while perf_counter() < start + seconds:
                try:
                    traces.append(trace := await hear(client, turn))
                except OverloadedError as refusal:
                    next(refusals)
                    await asyncio.sleep(refusal.retry_after)
                else:
                    turn += 1
                    await asyncio.sleep(trace.start + trace.played_at(0) - perf_counter())

    await asyncio.gather(*map(call, range(callers)))
    check_gaps(targets, traces)
    # The first quarter is left out, since the callers can only start one after another.
    since, until = start + seconds / 4, start + seconds
    playing = [(t.start + t.arrivals[0], t.start + t.played_at(0)) for t in traces]
    heard = sum(max(min(end, until) - max(begin, since), 0) for begin, end in playing)
    listeners = heard / (until - since)
    targets.check("listening at once, on average", f"{listeners:.1f}", "4 or more", listeners >= 4)
    waits = [trace.arrivals[0] for trace in traces]
    print(
        f"  first audio: median {milliseconds(median(waits))}, slowest {milliseconds(max(waits))};",
        f"{next(refusals)} refusals",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="kokoro")
    parser.add_argument("--callers", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=40)
    add_server_arguments(parser)
    given, targets = arguments(parser), Targets()
    flags = ("--device", "cpu", *given.serve_flags)
    with server_tree(given.model, *flags, command=given.server) as server:
        asyncio.run(alone(targets, server.url))
        asyncio.run(crowd(targets, server.url, given.callers, given.seconds))
    targets.exit()


if __name__ == "__main__":
    main()
