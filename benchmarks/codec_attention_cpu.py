"""The decoders with attention on the CPU, at their published sizes on seeded weights.

python benchmarks/codec_attention_cpu.py
"""

import statistics
import tempfile
from functools import partial

import harness  # noqa: F401
import numpy as np
from codec_cpu import peak_meter, timed
from load_tools import Targets
from stacks import (
    FULL_POCKETS,
    FULL_QWEN,
    error,
    pocket_like,
    qwen_like,
    random_frames,
    reference,
    streamed,
)

from legato.codecs.convolutional import ConvDecoder
from legato.runtime.devices.cores import kernel_threads

# Ten seconds, as a clone's reference might be, which also fills attention's window.
PRIMER_FRAMES = 125
CHECKED_FRAMES = 20
ROUNDS = 9


def measure(name, stack, peak, targets):
    decoder, primer = ConvDecoder(stack), random_frames(stack, PRIMER_FRAMES)
    work, state = decoder.flops_per_frame / 1e6, decoder.ring_bytes / 1e6
    print(f"{name}: {work:.0f} MFLOP a frame, {state:.1f} MB a stream")
    frames = primer[:CHECKED_FRAMES]
    whole = decoder.decode(frames)
    off = error(whole, reference(stack, frames))
    targets.check("error against torch in float64", f"{off:.1e} of peak", "1e-4", off < 1e-4)
    differing = np.count_nonzero(streamed(decoder.stream(), frames, 3) != whole)
    targets.check_none("streamed samples that differ from the one-shot decode", differing)

    for turn in ("first", "again"):
        stream = decoder.stream()
        print(f"  priming with 10 s, {turn}: {timed(partial(stream.prime, primer)) * 1e3:.1f} ms")
    for size in (1, 4):
        push = partial(stream.push, frames[:size])
        took = statistics.median(timed(push) for _ in range(ROUNDS)) / size
        share = decoder.flops_per_frame / took / peak
        print(f"  {size}-frame pushes: {took * 1e3:.2f} ms a frame, {share:.0%} of peak")


def main():
    threads, targets = kernel_threads(), Targets()
    with tempfile.TemporaryDirectory() as folder:
        measure_peak = peak_meter(folder, threads)
        peak = statistics.median(measure_peak() for _ in range(3))
    print(f"{threads} threads, whose peak is {peak / 1e9:.0f} GFLOP/s")
    for name, size in FULL_POCKETS.items():
        measure(f"Pocket TTS {name}", pocket_like(*size), peak, targets)
    measure("Qwen3-TTS", qwen_like(*FULL_QWEN), peak, targets)
    targets.exit()


if __name__ == "__main__":
    main()
