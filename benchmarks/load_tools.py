"""What load.py and soak.py share: texts, a timed caller, and targets that set the exit status."""

import argparse
import asyncio
import sys
from time import perf_counter

from legato.models.registry import DEFAULT_MODEL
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


class Targets:
    def __init__(self):
        self._missed = 0

    def check(self, measure, figure, target, met):
        self._missed += not met
        print(f"  {'ok    ' if met else 'MISSED'} {measure}: {figure} (target: {target})")

    def exit(self):
        sys.exit(f"{self._missed} missed" if self._missed else 0)
