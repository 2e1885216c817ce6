"""Legato through its websocket against piper-tts in process, with the same voice and threads.

python benchmarks/piper_cpu.py [--model VOICE] [--threads N] [--rounds N]

piper-tts runs on ONNX Runtime, as it comes, and again on OpenVINO if that is installed.
"""

import argparse
import asyncio
import time

import numpy as np
from harness import add_server_arguments, piper_tts, processor, served
from load_tools import PARAGRAPH, Targets
from runtimes import ONNX_RUNTIME, OPENVINO, installed_runtimes

from legato.models.piper.model import PAUSE
from legato.models.registry import DEFAULT_MODEL
from legato.runtime.devices.cores import usable_cores
from legato.stream_server.client import Audio, Client, Segment

# Each sentence, with how many times sooner its first audio must come.
SENTENCES = {
    "The old keeper of the lighthouse climbed the narrow stairs every evening to light the lamp "
    "for the ships in the bay.": 4,
    "The morning train to the coast leaves at noon.": 2,
}
THROUGHPUT_TARGETS = {ONNX_RUNTIME: 3, OPENVINO: 2.1}
FIRST_SECONDS = 0.04
# ONNX Runtime's threads spin for a while after a run, on the cores that Legato needs next.
REST_SECONDS = 0.25


def time_peer(peer, text):
    """Seconds to the first audio, and audio seconds a second."""
    start, arrivals, seconds = time.perf_counter(), [], 0
    for chunk in peer.synthesize(text):
        seconds += len(chunk.audio_int16_bytes) / 2 / chunk.sample_rate
        arrivals.append(time.perf_counter() - start)
    return arrivals[0], seconds / arrivals[-1]


async def time_legato(client, text):
    """The same two figures, and the longest gap that a listener with no buffer would hear."""
    start, first, seconds, pauses, gap = time.perf_counter(), None, 0, -1, 0
    async for event in client.speak(text):
        now = time.perf_counter() - start
        pauses += isinstance(event, Segment)
        if isinstance(event, Audio):
            gap = 0 if first is None else max(gap, now - first - seconds)
            seconds += event.samples / client.ready.sample_rate
            first = now if first is None and seconds >= FIRST_SECONDS else first
    # Silence between sentences costs nothing to make, so it does not count.
    return first, (seconds - pauses * PAUSE) / now, gap


async def take_turns(client, peers, text, rounds):
    """Alternate, so that a machine whose speed drifts treats all alike."""
    ours, theirs = [], {name: [] for name in peers}
    for _ in range(rounds + 1):
        ours.append(await time_legato(client, text))
        for name, peer in peers.items():
            await asyncio.sleep(REST_SECONDS)
            theirs[name].append(time_peer(peer, text))
        await asyncio.sleep(REST_SECONDS)
    medians = {name: np.median(found[1:], axis=0) for name, found in theirs.items()}
    return *np.median(ours[1:], axis=0)[:2], max(gap for _, _, gap in ours[1:]), medians


async def measure(url, peers, rounds, targets):
    async with Client(url) as client:
        for text, target in SENTENCES.items():
            ours, _, gap, medians = await take_turns(client, peers, text, rounds)
            for name, (theirs, _) in medians.items():
                figure = (
                    f"{1000 * ours:.1f} ms against {1000 * theirs:.1f} ms, {theirs / ours:.1f}x"
                )
                measured = f"first audio, {len(text.split())} words, against {name}"
                targets.check(measured, figure, f"{target}x", theirs / ours >= target)
            targets.check("longest gap after it", f"{1000 * gap:.0f} ms", 0, not gap)
        _, ours, _, medians = await take_turns(client, peers, PARAGRAPH, -(-rounds // 2))
        for name, (_, theirs) in medians.items():
            figure = f"{ours:.1f} against {theirs:.1f}, {ours / theirs:.2f}x"
            measured, target = f"audio seconds a second, against {name}", THROUGHPUT_TARGETS[name]
            targets.check(measured, figure, f"{target}x", ours / theirs >= target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--rounds", type=int, default=15, help="the paragraph gets half as many")
    add_server_arguments(parser)
    given, targets = parser.parse_args(), Targets()
    print(f"{given.model} on {given.threads} threads of {processor()}, against piper-tts")
    peers = {name: piper_tts(given.model, given.threads, name) for name in installed_runtimes()}
    flags = "--threads", given.threads, "--device", "cpu", *given.serve_flags
    with served(given.model, *flags, command=given.server) as url:
        asyncio.run(measure(url, peers, given.rounds, targets))
    targets.exit()


if __name__ == "__main__":
    main()
