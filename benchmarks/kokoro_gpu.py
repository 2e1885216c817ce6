"""Kokoro at full size on seeded weights, through the websocket, beside the ``kokoro`` package.

    python benchmarks/kokoro_gpu.py

It needs a CUDA device, transformers, loguru and ``pip install --no-deps kokoro==0.9.4``.
``--rehearse`` runs it briefly on a CPU. Seeded weights take the real ones' time but do not speak.
"""

import argparse
import asyncio
import gc
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from harness import add_server_arguments, processor, served
from kokoro_reference import compare, reference_model
from load_tools import Targets, overload
from seeded_kokoro import FULL, write_kokoro
from stepping import begin, finish

from legato.models.description import ModelOptions
from legato.models.kokoro.export import Export
from legato.models.kokoro.source import SAMPLE_RATE
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import TEXTS, Load, measure
from legato.stream_server.bench.summary import summarize

TEN_WORDS = "The parcel should reach your door before noon on Thursday."
# Decibels. Torch's own convolutions keep ten bits on a GPU, as Legato's do.
LEAST_AGREEMENT = 45


def speak_together(model, texts):
    generations = [begin(model, text) for text in texts]
    finish(model, *generations)
    streams = [model.decoder.stream() for _ in texts]
    for stream, generation in zip(streams, generations, strict=True):
        stream.feed(generation.frames[0])
        stream.end()
    firsts = model.decoder.submit([(stream, stream.ready) for stream in streams]).result()
    return [np.concatenate([first, s.drain()]) for first, s in zip(firsts, streams, strict=True)]


def check_sound(model, export):
    found = compare(model, reference_model(export), TEN_WORDS)
    print(f"Against the package in float32 on the CPU: {found}")
    alone = speak_together(model, [TEN_WORDS])[0]
    crowds = [TEXTS[0], TEN_WORDS], ["Yes.", TEN_WORDS, *TEXTS]
    same = all(np.array_equal(speak_together(model, texts)[1], alone) for texts in crowds)
    print(f"Alone and in batches of 2 and 7: {'identical' if same else 'different'}")
    if not (same and min(found.text, found.samples) >= LEAST_AGREEMENT):
        raise SystemExit("Legato's sound is wrong, so its speed would mean nothing")


def time_package(model, package, texts, repeats):
    """The median seconds to a clip, and audio seconds a second. Its phonemes are not timed."""
    voice, times, audio = model.description.voices[0], [], 0.0
    prompter = model.description.prompter(voice, ModelOptions())
    prompts = [torch.tensor([prompter.prompt(text).ids]) for text in texts]
    for number, ids in enumerate(prompts * (repeats + 1)):
        style = torch.tensor(model.styles(voice.speaker)[None, ids.shape[1] - 3])
        started = time.perf_counter()
        clip, _ = package.forward_with_tokens(ids.to(package.device), style.to(package.device))
        seconds = len(clip.cpu()) / SAMPLE_RATE
        if number >= len(prompts):  # cuDNN has now seen every shape
            times.append(time.perf_counter() - started)
            audio += seconds
    return 1000 * statistics.median(times), audio / sum(times)


def in_process(folder, device, repeats):
    model = load_model(str(folder), Placement(str(device)))
    model.decoder.warm_up()
    model.warm_up()
    export = Export(folder / "onnx" / "model.onnx")
    check_sound(model, export)
    if device.type == "cuda":
        speak_together(model, TEXTS * 8)
        print(f"Peak device memory: {torch.cuda.max_memory_reserved() / 2**20:.0f} MiB")
    package = reference_model(export, fold=False).to(device)
    first, _ = time_package(model, package, [TEN_WORDS], 4 * repeats)
    _, throughput = time_package(model, package, TEXTS[:repeats], repeats)
    return first, throughput


def time_server(url, texts, callers, requests):
    load = Load(texts=texts, concurrency=callers, requests=requests, cancels=0, buffer=0)
    found = summarize(asyncio.run(measure(Target(url), load)))
    first, seconds = found["first_audio_ms"], found["audio_seconds"] / requests
    print(
        f"{callers} at once, {seconds:.1f} s each: first audio {first['p50']} ms (p95 "
        f"{first['p95']}), {found['throughput']} audio s a second, {found['underruns']} underruns, "
        f"{found['errors']} errors",
        *found["error_messages"],
        flush=True,
    )
    return first["p50"], found["throughput"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="briefly, on the CPU")
    add_server_arguments(parser)
    given, targets = parser.parse_args(), Targets()
    device, repeats, crowds = ("cpu", 1, [1]) if given.rehearse else ("cuda", 5, [8, 32, 64])
    card = "No GPU" if given.rehearse else torch.cuda.get_device_name()
    print(f"{card}, beside {processor()}", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_kokoro(Path(temporary), FULL)
        peer_first, peer_speed = in_process(folder, torch.device(device), repeats)
        print(f"The package: first audio {peer_first:.1f} ms, {peer_speed:.0f} audio s a second")
        gc.freeze()  # or the callers would pause to walk transformers' objects
        with served(folder, "--device", device, *given.serve_flags, command=given.server) as url:
            first, _ = time_server(url, [TEN_WORDS], 1, 8 * repeats)
            speed = np.max([time_server(url, TEXTS, n, 2 * repeats * n)[1] for n in crowds])
            if not given.rehearse:
                overload(Target(url), TEXTS, 1500, 5, 5)
    sooner, quicker = peer_first / first, speed / peer_speed
    figure = f"{first:.1f} ms, {sooner:.1f}x sooner"
    targets.check("first audio, 10 words", figure, "30 ms and 2x", first <= 30 and sooner >= 2)
    figure = f"{speed:.0f}, {quicker:.1f}x"
    targets.check("audio seconds a second", figure, "400 and 4x", speed >= 400 and quicker >= 4)
    if not given.rehearse:
        targets.exit()


if __name__ == "__main__":
    main()
