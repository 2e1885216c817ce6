"""Higgs v3 at full size on seeded bfloat16 weights, through the websocket server.

    python benchmarks/higgs_gpu.py [--quantization fp8]

It needs a CUDA device, transformers, 40 GB of memory and 10 GB of temporary disk. ``--small``
rehearses it on a CPU. Seeded weights take the published ones' time but do not speak.
``higgs_callers.py`` measures how many callers it carries.
"""

import argparse
import asyncio
import gc
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from callers import checkpoint
from eight_bits import add_quantization, round_layers, serve_flags
from harness import device_gigabytes, processor, served
from higgs_callers import HIGGS, TRANSCRIPT
from seeded_higgs import CLASSES, CODEBOOKS, V3Reference
from stepping import begin

from legato.models.description import Reference
from legato.models.higgs.v3 import V3Rules
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load, measure
from legato.stream_server.bench.summary import summarize

# One token a byte and three structural ones make 200.
TEXT = (
    "The parcel left our depot at dawn and should reach your door before the end of the day unless "
    "the road along the river is closed again by the heavy rain that fell on the hills all through "
    "Thursday."
)
FRAMES, SECONDS = 250, 10
ROWS = FRAMES + CODEBOOKS - 1
CHECKED_ROWS = 12
BURST, BUFFER = 256, 0.15
CLONE = Reference("agent", np.random.default_rng(0).integers(1024, size=(250, 8)), TRANSCRIPT, 0.1)


class WatchedRules(V3Rules):
    """Keeps the logits of each pass's first sample, from inside its graph."""

    logits = None

    def _sample(self, logits, settings, keys, recent):
        if WatchedRules.logits is None:
            WatchedRules.logits = torch.empty_like(logits[0])
        WatchedRules.logits.copy_(logits[0])
        return super()._sample(logits, settings, keys, recent)


def playing(model, count):
    """That many generations of 4 s in one 10 s voice, all past their prompts."""
    generations = [begin(model, TEXT[:25], CLONE, seed, max_frames=100) for seed in range(count)]
    for generation in generations:
        generation.lead = SECONDS
    while waiting := [generation for generation in generations if not generation.sampled]:
        model.step(waiting)
    return generations


def watched_run(model, streams):
    """One generation's first rows and their logits, with other streams in the same passes."""
    others, generation = playing(model, streams - 1), begin(model, TEXT, CLONE, max_frames=FRAMES)
    logits = []
    overlapped, model.batcher.overlap.enabled = model.batcher.overlap.enabled, False
    while generation.sampled < CHECKED_ROWS:
        model.step([generation, *others])
        if generation.sampled:
            logits.append(WatchedRules.logits.float().cpu().clone())
    model.batcher.overlap.enabled = overlapped
    for each in (generation, *others):
        each.close()
    return generation.rows.tolist(), torch.stack(logits)


def check_logits(model, folder, peer, batches):
    """Ours may be no further from float32 than transformers is in the same type."""
    exact = V3Reference(folder, model.runner.device)
    shown = f"<|tts|><|ref_text|>{TRANSCRIPT}<|ref_audio|>", model.runner.rules.delay(CLONE.codes)
    for streams in batches:
        rows, logits = watched_run(model, streams)
        prompt = *shown, f"<|text|>{TEXT}<|audio|>", rows[:-1]
        wanted, theirs = (judge.logits(*prompt, last=len(rows)) for judge in (exact, peer))
        ours, theirs = (float((x - wanted).norm() / wanted.norm()) for x in (logits, theirs))
        print(f"logits from float32, {streams} streams: {ours:.2%} (transformers {theirs:.2%})")
        if not ours <= max(1.25 * theirs, 1e-4):
            sys.exit("the logits are wrong, so nothing is timed")


def time_steps(model, streams):
    generations, times = playing(model, streams), []
    while not generations[0].finished:
        started = time.perf_counter()
        model.step(generations)
        times.append(time.perf_counter() - started)
    for generation in generations:
        generation.close()
    return statistics.median(times) * 1000


@torch.inference_mode()
def time_peer_step(peer):
    """The layers alone, with transformers' own cache: no head, sampling or embedding."""
    body, times = peer.body, []
    x = body.embed_tokens.weight[None, :200]
    cache = body(inputs_embeds=x, use_cache=True)[1]
    for _ in range(30):
        started = time.perf_counter()
        body(inputs_embeds=x[:, :1], past_key_values=cache, use_cache=True)[0].cpu()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def without_server(folder, device, quantization, batches):
    model = load_model(str(folder), Placement(str(device), quantization_name=quantization))
    model.runner.rules = WatchedRules(CODEBOOKS, CLASSES)
    model.warm_up()
    peer = V3Reference(folder, device, model.runner.network.head.dtype)
    round_layers(peer.body.layers, quantization)
    check_logits(model, folder, peer, batches)
    for streams in batches:
        print(f"a step of the model alone, {streams} streams: {time_steps(model, streams):.2f} ms")
    if not quantization:
        print(f"a step of transformers' Qwen3, 1 stream: {time_peer_step(peer):.2f} ms")


def request(url, **load):
    target = Target(url, options={"max_frames": FRAMES})
    return asyncio.run(
        measure(target, Load(**{"texts": [TEXT], "cancels": 0} | load, buffer=BUFFER))
    )


def one_stream(url, when):
    run = request(url, requests=5, warmup=0)
    assert [round(trace.audio_seconds, 3) for trace in run.served] == [SECONDS] * 5
    first = [trace.arrivals[0] * 1000 for trace in run.served]
    step = statistics.median(trace.arrivals[-1] * 1000 / ROWS for trace in run.served)
    print(
        f"one stream {when}: first audio {statistics.median(first):.1f} ms "
        f"(slowest {max(first):.1f}), {step:.2f} ms a step, {device_gigabytes():.2f} GB in use"
    )


def long_request(url, segments):
    paragraphs = "\n\n".join([TEXT] * segments)  # which are never joined into one segment
    (trace,) = request(url, texts=[paragraphs], requests=1, warmup=0).served
    print(f"one request of {trace.audio_seconds:.0f} s took {trace.arrivals[-1]:.1f} s")


def report(title, run):
    found = summarize(run)
    first, lag = found["first_audio_ms"], found["bench_lag_ms"]["p99"]
    print(
        f"{title}: first audio p50 {first['p50']} ms, p95 {first['p95']} ms,",
        f"{found['underruns']} underruns, {found['errors']} errors in {len(run.traces)} requests,",
        f"{found['throughput']} audio s/s, client lag p99 {lag} ms",
        *found["error_messages"],
    )


def burst(url, callers):
    run = request(url, concurrency=callers, requests=callers, warmup=0)
    report(f"{callers} callers starting together", run)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a tiny model on the CPU")
    parser.add_argument("--folder", type=Path, help="keep the checkpoint here, or reuse it")
    add_quantization(parser)
    given = parser.parse_args()
    small, quantization = given.small, given.quantization
    device = torch.device("cpu" if small else "cuda")
    print("CPU" if small else torch.cuda.get_device_name(), "and", processor())
    with ExitStack() as stack:
        folder = stack.enter_context(checkpoint(HIGGS, given.folder, small))
        without_server(folder, device, quantization, (1, 3) if small else (1, 32, 256, 512))
        gc.collect()
        gc.freeze()  # or the callers would pause to walk transformers' objects
        torch.cuda.empty_cache()
        started = time.monotonic()
        url = stack.enter_context(served(folder, "--device", device, *serve_flags(quantization)))
        print(f"the server was ready in {time.monotonic() - started:.0f} s")
        one_stream(url, "at first")
        long_request(url, 2 if small else 300 // SECONDS)
        one_stream(url, "afterwards")
        burst(url, 2 if small else BURST)


if __name__ == "__main__":
    main()
