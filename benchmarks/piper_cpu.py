"""Legato through its websocket against piper-tts in process, with the same voice and threads.

python benchmarks/piper_cpu.py [--model VOICE] [--threads N] [--rounds N]
"""

import argparse
import asyncio
import statistics
import time

from harness import piper_tts, served
from load_tools import PARAGRAPH, Targets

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


async def take_turns(client, peer, text, rounds):
    """Alternate, so that a machine whose speed drifts treats both alike."""
    ours, theirs = [], []
    for _ in range(rounds + 1):
        ours.append(await time_legato(client, text))
        await asyncio.sleep(REST_SECONDS)
        theirs.append(time_peer(peer, text))
        await asyncio.sleep(REST_SECONDS)
    return list(zip(*ours[1:], strict=True)), list(zip(*theirs[1:], strict=True))


async def measure(url, peer, rounds, targets):
    median = statistics.median
    async with Client(url) as client:
        for text, target in SENTENCES.items():
            (first, _, gaps), (peer_first, _) = await take_turns(client, peer, text, rounds)
            ours, theirs = 1000 * median(first), 1000 * median(peer_first)
            figure = f"{ours:.1f} ms against {theirs:.1f} ms, {theirs / ours:.1f}x sooner"
            name = f"first audio, {len(text.split())} words"
            targets.check(name, figure, f"{target}x", theirs / ours >= target)
            targets.check("longest gap after it", f"{1000 * max(gaps):.0f} ms", 0, not max(gaps))
        (_, speed, _), (_, peer_speed) = await take_turns(client, peer, PARAGRAPH, -(-rounds // 2))
        ours, theirs = median(speed), median(peer_speed)
        figure = f"{ours:.1f} against {theirs:.1f}, {ours / theirs:.2f}x"
        targets.check("audio seconds a second", figure, "2x", ours / theirs >= 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--rounds", type=int, default=15, help="the paragraph gets half as many")
    arguments, targets = parser.parse_args(), Targets()
    peer = piper_tts(arguments.model, arguments.threads)
    print(f"{arguments.model} on {arguments.threads} threads, against piper-tts")
    with served(arguments.model, "--threads", arguments.threads, "--device", "cpu") as url:
        asyncio.run(measure(url, peer, arguments.rounds, targets))
    targets.exit()


if __name__ == "__main__":
    main()
