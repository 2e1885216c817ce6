"""OmniVoice at full size on seeded bfloat16 weights, beside its authors' transformers loop.

    python benchmarks/omnivoice_gpu.py [--quantization fp8]

It needs a CUDA device, transformers, pydub and ``pip install --no-deps omnivoice==0.2.1``.
``--small`` rehearses it on a CPU. Seeded weights take the published ones' time but do not speak.
"""

import argparse
import asyncio
import gc
import random
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from eight_bits import add_quantization, round_layers, serve_flags
from harness import processor, served
from load_tools import overload
from seeded_omnivoice import load_package, write_omnivoice
from stepping import begin, finish

from legato.models.omnivoice.packing import Packing, PassSize, footprint, pack
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.voices import file as voice_file
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load, measure
from legato.stream_server.bench.summary import summarize
from legato.text.unheard import SENTENCES

TEN_WORDS = "The parcel should reach your door before noon on Thursday."
# About 10 s each. Every segment after the first also carries the first as its reference.
TEN_SECONDS = (
    "Thanks for calling, I can move your booking to Thursday morning if that suits you. "
    "The clinic opens at nine, and the doctor can see you soon after you arrive there.",
    "I found three trains this evening. The fastest one leaves from platform nine at half past "
    "six. Shall I keep a seat by the window for you on that one, or look again?",
    "Rain is likely after lunch in most parts of the county, so take a coat if you plan to walk "
    "home along the river, and allow a little more time for the evening journey.",
)
TRANSCRIPT = "This is how I sound when I read a short passage aloud in a quiet room at my home."
CLIP_SECONDS = 5


def logits_error(logits, exact):
    """Relative to the spread of each cell's logits, since a softmax ignores their mean."""
    logits, exact = (x.float().cpu() for x in (logits, exact))
    logits, exact = (x - x.mean(dim=-1, keepdim=True) for x in (logits, exact))
    return float((logits - exact).norm() / exact.norm())


@torch.inference_mode()
def package_logits(package, text, frames):
    """The guided logits of the first step, from two separate forward passes."""
    prompt = package._prepare_inference_inputs(text, frames)
    logits = []
    for first in (0, -frames):
        ids, audio = prompt["input_ids"][..., first:], prompt["audio_mask"][..., first:]
        everywhere = audio.new_ones(1, 1, audio.numel(), audio.numel())
        logits.append(package(ids, audio, attention_mask=everywhere).logits[0, :, -frames:].float())
    prompted, alone = logits
    return (prompted + 2.0 * (prompted - alone)).transpose(0, 1)


def check_logits(model, package, folder):
    """Packed and padded, Legato must be as close to float32 as the package is in the same type."""
    network = model.network
    canvases = [begin(model, text).canvas for text in (TEN_SECONDS[0], TEN_WORDS)]
    shape = (
        PassSize.of_graph(sum(map(footprint, canvases)))
        if network.fused
        else PassSize.exact(canvases)
    )
    buffer = torch.zeros(Packing.length(shape, 8), dtype=torch.int32)
    Packing(buffer, shape, 8).fill(canvases)
    row = torch.cat([part for canvas in canvases for part in canvas.rows(network.device)])
    logits = network.logits(row, Packing(buffer.to(network.device), shape, 8))
    before, frames = (canvas.frames for canvas in canvases)
    exact = package_logits(load_package(folder, dtype=torch.float32), TEN_WORDS, frames)
    ours = logits_error(logits[before : before + frames], exact)
    theirs = logits_error(package_logits(package, TEN_WORDS, frames), exact)
    print(f"Logits against float32 on the CPU: Legato {ours:.2%} off, the package {theirs:.2%}")
    if not ours <= 1.25 * theirs:
        raise SystemExit("Legato's logits are wrong, so its speed would mean nothing")


def time_package(package, texts, steps, repeats):
    """The median seconds to a whole clip, and audio seconds a second."""
    package.generate(texts[0], num_step=2)
    times, audio = [], 0.0
    for text in texts * repeats:
        started = time.perf_counter()
        (clip,) = package.generate(text, num_step=steps, pad_duration=0)
        times.append(time.perf_counter() - started)
        audio += len(clip) / package.sampling_rate
    return statistics.median(times), audio / sum(times)


def measure_memory(model):
    """Graphs keep their workspace reserved, so the reserved peak is the figure that counts."""
    words = " ".join(TEN_SECONDS * 3).split()
    lengths = random.Random(0)
    mixes = {
        "1 short": [10],
        "128 short": [10] * 128,
        "16 of 30 s": [90] * 16,
        "128 of 1 to 30 s": [lengths.randint(1, 90) for _ in range(128)],
        "1 short, after those": [10],
    }
    for name, counts in mixes.items():
        torch.cuda.reset_peak_memory_stats()
        finish(model, *(begin(model, " ".join(words[:n]), steps=2) for n in counts))
        print(f"Peak device memory, {name}: {torch.cuda.max_memory_reserved() / 2**20:.0f} MiB")


def time_steps(model, steps):
    for name, texts in (("10 words", [TEN_WORDS]), ("a full pass", [TEN_SECONDS[0]] * 7)):
        generations = [begin(model, text, steps=steps) for text in texts]
        tokens = sum(map(footprint, pack(generation.canvas for generation in generations)))
        started = time.perf_counter()
        finish(model, *generations)
        each = (time.perf_counter() - started) / steps
        print(f"One step, {name} ({tokens} tokens): {each * 1000:.2f} ms")


def write_voice(folder):
    """A stored voice that is not yet encoded: the server does that once, in the warm-up."""
    clip = np.random.default_rng(0).normal(0, 0.1, CLIP_SECONDS * 24_000).astype(np.float32)
    about = voice_file.About(
        name="clone", transcript=TRANSCRIPT, sample_rate=24_000, seconds=CLIP_SECONDS, rms=0.1
    )
    folder.mkdir()
    voice_file.write(folder / "clone.safetensors", voice_file.VoiceFile(about, clip, {}))
    return folder


def time_server(url, name, texts, callers, requests, warmup=1, **options):
    load = Load(
        texts=texts, warmup=warmup, concurrency=callers, requests=requests, cancels=0, buffer=0
    )
    found = summarize(asyncio.run(measure(Target(url, options=options), load)))
    first = found["first_audio_ms"]
    print(
        f"Legato, {name}, {callers} at once: first audio {first['p50']} ms (p95 {first['p95']}), "
        f"{found['throughput']} audio s a second, {found['underruns']} underruns, "
        f"{found['errors']} errors, {found['audio_seconds'] / requests:.1f} s a request",
        *found["error_messages"],
    )


def in_process(folder, device, quantization, steps):
    model = load_model(str(folder), Placement(str(device), "bfloat16", quantization))
    model.warm_up()
    if device.type == "cuda":
        print(torch.cuda.get_device_name(device), "and", processor())
        measure_memory(model)
    package = load_package(folder, dtype=torch.bfloat16, device_map=str(device))
    round_layers(package.llm.layers, quantization)
    check_logits(model, package, folder)
    time_steps(model, steps)
    if quantization:
        return  # The package has no 8-bit weights of its own to time.
    first, _ = time_package(package, (TEN_WORDS,), steps, repeats=3)
    _, throughput = time_package(package, TEN_SECONDS, steps, repeats=1)
    print(f"The package: first audio {first * 1000:.0f} ms, {throughput:.1f} audio s a second")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a tiny model on the CPU")
    add_quantization(parser)
    given = parser.parse_args()
    small, quantization = given.small, given.quantization
    device, steps, crowds = ("cpu", 2, [2]) if small else ("cuda", 32, [8, 32])
    with tempfile.TemporaryDirectory() as temporary:
        corpus = [SENTENCES["en"], "Sure.", TEN_WORDS, TRANSCRIPT, *TEN_SECONDS]
        folder = write_omnivoice(
            Path(temporary), corpus, full_size=not small, dtype=torch.bfloat16, device=device
        )
        in_process(folder, torch.device(device), quantization, steps)
        gc.freeze()  # or the callers would pause to walk transformers' objects
        voices = write_voice(folder / "voices")
        flags = "--device", device, "--voices-dir", voices, *serve_flags(quantization)
        with served(folder, *flags) as url:
            time_server(url, "10 words", [TEN_WORDS], 1, 30, steps=steps)
            time_server(url, "one word", ["Sure."], 1, 30, steps=steps)
            time_server(url, "one word, new seed", ["Sure."], 1, 1, warmup=0, steps=steps, seed=1)
            time_server(url, "10 s", TEN_SECONDS, 1, 6, steps=steps)
            for callers in crowds:
                time_server(url, "10 s", TEN_SECONDS, callers, 6 * callers, steps=steps)
            cloned = {"steps": steps, "voice": "clone"}
            time_server(url, "10 words, cloned", [TEN_WORDS], 1, 10, **cloned)
            time_server(url, "10 s, cloned", TEN_SECONDS, crowds[-1], 3 * crowds[-1], **cloned)
            target = Target(url, options={"steps": steps})
            overload(target, TEN_SECONDS, 20 if small else 600, 10, 3 if small else 20)


if __name__ == "__main__":
    main()
