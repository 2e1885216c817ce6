"""Pocket TTS through its websocket, against the makers' package on the same weights and cores.

    python benchmarks/pocket_cpu.py [--layout english] [--model FILE.yaml] [--threads N] [--quick]

Listeners have no buffer at all. The weights are seeded, at full size and in bfloat16, unless
--model names others. The package runs in a process of its own, with its voice ready and no server.
"""

import argparse
import asyncio
import itertools
import logging
import math
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from harness import add_server_arguments, peak_megabytes, processor, server_tree
from load_tools import AudienceTable, Targets, listen

from legato.runtime.devices.cores import usable_cores
from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load
from legato.stream_server.bench.summary import is_clean, summarize
from legato.stream_server.client import Client

SOONER, FASTER, LISTENERS = 2, 2, 3
SENTENCES = (
    "I can move your booking to Thursday morning if that suits you better than the weekend.",
    "The parcel left our depot at dawn and should reach your door before the end of the day.",
    "I found three trains this evening, and the fastest one leaves from platform nine.",
    "Could you say the name of the street one more time, a little more slowly than before?",
    "Rain is likely after lunch, so take a coat if you plan to walk home along the river.",
)
# Seeded weights never end a sentence, so each gets what 16 words take to say.
FRAMES, FRAME_SECONDS = 70, 0.08
# Torch's threads spin for a while after a run, on the cores that Legato needs next.
REST_SECONDS = 0.1

_peer = None


def write_seeded(folder, layout):
    from seeded_pocket import published_config, write_pocket

    logging.disable()  # The package warns that it has no weights yet.
    return write_pocket(folder, published_config(layout))


def start_peer(path):
    from seeded_pocket import load_judge

    global _peer
    logging.disable()
    model = load_judge(path)
    model._estimate_max_gen_len = lambda tokens: FRAMES
    _peer = model, model.get_state_for_audio_prompt(path.parent / "embeddings/alba.safetensors")


def time_peer(text, threads):
    """Seconds to the first audio, and audio seconds a second."""
    import torch

    torch.set_num_threads(threads)
    (model, voice), start, arrivals, samples = _peer, time.perf_counter(), [], 0
    for chunk in model.generate_audio_stream(voice, text):
        arrivals.append(time.perf_counter() - start)
        samples += len(chunk)
    return arrivals[0], samples / model.sample_rate / arrivals[-1]


async def one_caller(url, peer, threads, texts, targets):
    """They take turns, so that a machine whose speed drifts treats both alike."""
    # The package generates on one thread and decodes on another, and each has torch's count.
    ours, theirs = [], {count: [] for count in {max(threads // 2, 1), threads}}
    async with Client(url, max_frames=FRAMES) as client:
        for text in [texts[0], *texts]:
            trace = await listen(client, text)
            ours.append((trace.arrivals[0], trace.realtime_factor))
            for count, found in theirs.items():
                found.append(await asyncio.wrap_future(peer.submit(time_peer, text, count)))
                await asyncio.sleep(REST_SECONDS)

    def medians(runs):
        return [median(each) for each in zip(*runs[1:], strict=True)]

    (first, speed), others = medians(ours), {n: medians(runs) for n, runs in theirs.items()}
    for count, (its_first, its_speed) in others.items():
        print(f"  pocket-tts, torch on {count}: {1000 * its_first:.1f} ms, {its_speed:.2f} s/s")
    its_first, its_speed = min(a for a, _ in others.values()), max(b for _, b in others.values())
    figure = f"{1000 * first:.1f} ms against {1000 * its_first:.1f} ms, {its_first / first:.2f}x"
    targets.check("first audio", figure, f"{SOONER}x", its_first / first >= SOONER)
    figure = f"{speed:.2f} against {its_speed:.2f} audio s/s, {speed / its_speed:.2f}x"
    targets.check("throughput", figure, f"{FASTER}x", speed / its_speed >= FASTER)
    return its_speed


async def listeners(url, its_speed, seconds, targets):
    """From the target, go up until someone is refused or hears a gap, or down until nobody is."""
    target, table, clean = Target(url, options={"max_frames": FRAMES}), AudienceTable(), {}
    callers = math.ceil(LISTENERS * its_speed)
    step = math.ceil(callers / 16)
    with Audience() as audience:
        while callers > 0 and len(set(clean.values())) < 2:
            ramp = FRAMES * FRAME_SECONDS
            load = Load(SENTENCES, concurrency=callers, buffer=0, ramp=ramp, duration=seconds)
            run = await audience.measure(target, load)
            table.add(callers, summarize(run))
            clean[callers] = is_clean(run)
            callers += step if clean[callers] else -step
    most = max(itertools.compress(clean, clean.values()), default=0)
    figure = f"{most} against {its_speed:.2f} audio s/s, {most / its_speed:.2f}x"
    targets.check("listeners with no gap", figure, f"{LISTENERS}x", most / its_speed >= LISTENERS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", default="english", help="the makers' name for a config")
    parser.add_argument("--model", type=Path, help="with embeddings/alba.safetensors beside it")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--quick", action="store_true", help="a shorter and noisier run")
    parser.add_argument("--seconds", type=float, default=15, help="for each crowd; 0 has none")
    add_server_arguments(parser)
    given, targets, spawn = parser.parse_args(), Targets(), multiprocessing.get_context("spawn")
    print(f"Pocket TTS, {given.model or given.layout}, on {given.threads} threads of {processor()}")
    flags = "--threads", given.threads, *given.serve_flags
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, spawn) as writer:
            path = given.model or writer.submit(write_seeded, folder, given.layout).result()
        with (
            ProcessPoolExecutor(1, spawn, start_peer, (path,)) as peer,
            server_tree(path, *flags, command=given.server) as server,
        ):
            texts = SENTENCES[: 2 if given.quick else None]
            its_speed = asyncio.run(one_caller(server.url, peer, given.threads, texts, targets))
            ours, theirs = sum(server.each(peak_megabytes)), peer.submit(peak_megabytes).result()
            print(f"  peak memory: {ours:.0f} MB against {theirs:.0f} MB")
            if given.seconds:
                asyncio.run(listeners(server.url, its_speed, given.seconds, targets))
    targets.exit()


if __name__ == "__main__":
    main()
