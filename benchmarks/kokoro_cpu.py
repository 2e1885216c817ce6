"""Kokoro through its websocket, against ONNX Runtime on the same export and threads.

    python benchmarks/kokoro_cpu.py [--model FOLDER] [--threads N] [--quick]

The peer runs in a process of its own, and is handed its phoneme ids ready made.
"""

import argparse
import asyncio
import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import numpy as np
from harness import add_server_arguments, peak_megabytes, processor, server_tree
from load_tools import PARAGRAPH, SHORT, Targets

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


def start_peer(weights, threads):
    global _session
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    _session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])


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


async def measure(server, peer, files, rounds, targets):
    from legato.stream_server.client import Client

    async def take_turns(sentences, rounds, **options):
        """Alternate, so that a machine whose speed drifts treats both alike."""
        ours, theirs, inputs = [], [], peer_inputs(files, sentences)
        async with Client(server.url, **options) as client:
            for _ in range(rounds):
                ours.append(await time_legato(client, " ".join(sentences)))
                theirs.append(await asyncio.wrap_future(peer.submit(time_peer, inputs)))
                await asyncio.sleep(REST_SECONDS)
        return *zip(*ours, strict=True), median(theirs)

    def check_first(name, ours, theirs, target):
        figure = f"{1000 * ours:.0f} ms against {1000 * theirs:.0f} ms, {theirs / ours:.1f}x sooner"
        targets.check(name, figure, f"{target}x", theirs / ours >= target)

    def check_memory(words):
        ours, theirs = sum(server.each(peak_megabytes)), peer.submit(peak_megabytes).result()
        figure = f"{ours:.0f} MB against {theirs:.0f} MB"
        targets.check(f"peak memory, up to {words} words", figure, "no more", ours <= theirs)

    await take_turns(["Hello."], 1)
    first, _, _, _, theirs = await take_turns([SHORT], rounds)
    check_first("first audio, 10 words", median(first), theirs, 1.7)
    first, _, _, gaps, theirs = await take_turns([CLAUSES], rounds, eager=True)
    check_first("first audio with eager, 20 words", median(first), theirs, 4)
    targets.check("longest gap after it", f"{1000 * max(gaps):.0f} ms", 0, not max(gaps))
    _, last, seconds, _, theirs = await take_turns(SENTENCES, max(rounds // 2, 1))
    # Both are credited with the same audio, since the peer's has longer silences.
    ours, theirs = median(seconds) / median(last), median(seconds) / theirs
    figure = f"{ours:.2f} against {theirs:.2f}, {ours / theirs:.2f}x"
    targets.check("audio seconds a second", figure, "1.7x", ours / theirs >= 1.7)
    check_memory(max(len(sentence.split()) for sentence in [CLAUSES, *SENTENCES]))
    await take_turns([LONGEST], 1)
    check_memory(len(LONGEST.split()))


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
    print(f"Kokoro on {given.threads} threads of {processor()}, against ONNX Runtime")
    flags = "--threads", given.threads, "--device", "cpu", *given.serve_flags
    with (
        ProcessPoolExecutor(1, spawn, start_peer, (files.weights, given.threads)) as peer,
        server_tree(given.model, *flags, command=given.server) as server,
    ):
        asyncio.run(measure(server, peer, files, 1 if given.quick else 7, targets))
    targets.exit()


if __name__ == "__main__":
    main()
