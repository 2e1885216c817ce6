"""Kokoro through its websocket, against ONNX Runtime and OpenVINO on the same export and threads.

    python benchmarks/kokoro_cpu.py [--model FOLDER] [--threads N] [--quick]

Each peer runs in a process of its own, and is handed its phoneme ids ready made.
"""

import argparse
import asyncio
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from statistics import median

import numpy as np
from harness import add_server_arguments, peak_megabytes, processor, server_tree
from load_tools import PARAGRAPH, SHORT, Targets
from runtimes import ONNX_RUNTIME, OPENVINO, installed_runtimes, open_session

SPEED_TARGETS = {ONNX_RUNTIME: 4, OPENVINO: 2.3}
# Twenty words in three clauses, the first of four.
CLAUSES = (
    "When the rain stopped, we walked down to the old harbour together, and watched the little "
    "fishing boats come home."
)
SENTENCES = re.findall(r"\S.*?\.", PARAGRAPH)
# As long as a segment may be. Memory follows the longest.
LONGEST = " and ".join(sentence[:-1] for sentence in SENTENCES[:3])[:248].rpartition(" ")[0] + "."
# ONNX Runtime's threads spin for a while after a run, on the cores that Legato needs next.
REST_SECONDS = 0.25

_session = None


def start_peer(runtime, weights, threads):
    global _session
    _session = open_session(runtime, weights, threads)


def time_peer(inputs):
    start = time.perf_counter()
    for each in inputs:
        _session.run(None, each)
    return time.perf_counter() - start


def peer_inputs(files, sentences):
    from legato.models.description import ModelOptions
    from legato.models.kokoro.prompter import KokoroPrompter
    from legato.models.kokoro.voices import list_voices, read_styles
    from legato.runtime.checkpoints.files import read_json

    paths = {path.stem: path for path in files.voices}
    voice = list_voices(paths)[0]
    prompter = KokoroPrompter(read_json(files.tokenizer)["model"]["vocab"], voice, ModelOptions())
    styles, speed = read_styles(paths[voice.id], 256), np.ones(1, np.float32)
    prompts = (prompter.prompt(sentence).ids for sentence in sentences)
    return [
        {"input_ids": np.array([ids]), "style": styles[None, len(ids) - 3], "speed": speed}
        for ids in prompts
    ]


async def time_legato(client, text):
    """Seconds to the first audio and to the last, the audio's, and the longest gap in it."""
    from legato.stream_server.client import Audio

    start, first, seconds, gap = time.perf_counter(), None, 0, 0
    async for event in client.speak(text):
        if isinstance(event, Audio):
            now = time.perf_counter() - start
            first = now if first is None else first
            gap = max(gap, now - first - seconds)
            seconds += event.samples / client.ready.sample_rate
    return first, now, seconds, gap


async def measure(server, peers, files, rounds, targets):
    from legato.stream_server.client import Client

    async def take_turns(sentences, rounds, peers=peers, **options):
        """Alternate, so that a machine whose speed drifts treats all alike."""
        ours, theirs, inputs = [], {name: [] for name in peers}, peer_inputs(files, sentences)
        async with Client(server.url, **options) as client:
            for _ in range(rounds):
                ours.append(await time_legato(client, " ".join(sentences)))
                for name, peer in peers.items():
                    theirs[name].append(await asyncio.wrap_future(peer.submit(time_peer, inputs)))
                    await asyncio.sleep(REST_SECONDS)
        return *zip(*ours, strict=True), {name: median(found) for name, found in theirs.items()}

    def check_sooner(measured, ours, medians):
        for name, theirs in medians.items():
            figure = f"{1000 * ours:.0f} ms against {1000 * theirs:.0f} ms, {theirs / ours:.2f}x"
            target = SPEED_TARGETS[name]
            targets.check(
                f"{measured}, against {name}", figure, f"{target}x", theirs / ours >= target
            )

    def check_memory(words):
        ours = sum(server.each(peak_megabytes))
        for name, peer in peers.items():
            theirs = peer.submit(peak_megabytes).result()
            measured = f"peak memory, up to {words} words, against {name}"
            targets.check(measured, f"{ours:.0f} MB against {theirs:.0f} MB", "less", ours < theirs)

    async def time_short():
        """Legato alone: milliseconds to the first audio, and its resident megabytes afterwards."""
        first, *_ = await take_turns([SHORT], max(rounds, 3), peers={})
        return 1000 * min(first), server.megabytes()

    await take_turns(["Hello."], 1)
    first, *_, theirs = await take_turns([SHORT], rounds)
    check_sooner("first audio, 10 words", median(first), theirs)
    before = await time_short()
    first, _, _, gaps, theirs = await take_turns([CLAUSES], max(rounds // 2, 1), eager=True)
    check_sooner("first audio with eager, 20 words", median(first), theirs)
    targets.check("longest gap after it", f"{1000 * max(gaps):.0f} ms", 0, not max(gaps))
    _, last, seconds, _, theirs = await take_turns(SENTENCES, max(rounds // 4, 1))
    check_sooner(f"a paragraph of {median(seconds):.1f} s", median(last), theirs)
    check_memory(max(len(sentence.split()) for sentence in [CLAUSES, *SENTENCES]))
    await take_turns([LONGEST], 1)
    check_memory(len(LONGEST.split()))
    for unit, *figures in zip(("ms", "MB"), before, await time_short(), strict=True):
        targets.check_change("10 words, before and after those", *figures, unit, 0.1)


def main():
    # Not at the top, where the peer's process would import torch too.
    from legato.models.kokoro.files import hub_id, locate
    from legato.runtime.devices.cores import usable_cores

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="kokoro")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--quick", action="store_true", help="a shorter and noisier run")
    add_server_arguments(parser)
    given, targets = parser.parse_args(), Targets()
    files, spawn = locate(hub_id(given.model)), multiprocessing.get_context("spawn")
    print(f"Kokoro on {given.threads} threads of {processor()}")
    flags = "--threads", given.threads, "--device", "cpu", *given.serve_flags
    with ExitStack() as stack:
        peers = {
            name: stack.enter_context(
                ProcessPoolExecutor(1, spawn, start_peer, (name, files.weights, given.threads))
            )
            for name in installed_runtimes()
        }
        server = stack.enter_context(server_tree(given.model, *flags, command=given.server))
        asyncio.run(measure(server, peers, files, 1 if given.quick else 7, targets))
    targets.exit()


if __name__ == "__main__":
    main()
