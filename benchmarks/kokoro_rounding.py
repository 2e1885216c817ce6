"""What 16-bit integers cost Kokoro's vocoder in accuracy, and what they save it in time.

    python benchmarks/kokoro_rounding.py [--model FOLDER] [--voices N]

Each voice says one short word, since that is where the error is largest. Times are one core's.
"""

import argparse
import time
from statistics import median
from unittest import mock

import numpy as np
from harness import processor
from load_tools import SHORT, Targets
from stepping import begin, finish

from legato.models.kokoro.files import hub_id, locate
from legato.models.kokoro.model import KokoroModel
from legato.runtime.devices.cores import set_kernel_threads
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels.cpu.records import Isa, choose_isa
from legato.runtime.kernels.cpu.whole import CpuKernels

WORDS = "Shh.", "Yes.", "Hm.", "Six.", "Oh!", "No way.", "Fish?"
ROUNDS = 3


def frames_of(model, text, voice):
    generation = begin(model, text, voice)
    finish(model, generation)
    return generation.frames[0]


def seconds(model, frames):
    start = time.thread_time()
    model.decoder.decode(frames)
    return time.thread_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="kokoro")
    parser.add_argument("--voices", type=int, help="only the first so many")
    given, targets = parser.parse_args(), Targets()
    set_kernel_threads(1)
    print(f"Kokoro with {choose_isa().name}, on {processor()}")
    files = locate(hub_id(given.model))
    integers = KokoroModel(files, Placement("cpu"), CpuKernels())
    with mock.patch.object(Isa, "has_integers", False):
        floats = KokoroModel(files, Placement("cpu"), CpuKernels())

    voices, decibels = integers.description.voices[: given.voices], []
    for n, voice in enumerate(voices):
        frames = frames_of(integers, WORDS[n % len(WORDS)], voice)
        expected = floats.decoder.decode(frames)
        error = integers.decoder.decode(frames) - expected
        decibels.append(20 * np.log10(np.linalg.norm(expected) / np.linalg.norm(error)))
    figure = f"{min(decibels):.1f} dB at worst, and {median(decibels):.1f} dB at the median"
    targets.check(f"signal to error in {len(voices)} voices", figure, 55, min(decibels) >= 55)

    frames = frames_of(integers, SHORT, voices[0])
    times = [[seconds(model, frames) for model in (integers, floats)] for _ in range(ROUNDS)]
    ours, theirs = 1000 * np.min(times, axis=0)
    print(f"Ten words take {ours:.0f} ms, and {theirs:.0f} ms in floats: {theirs / ours:.2f}x")
    targets.exit()


if __name__ == "__main__":
    main()
