"""What ``cache_threshold`` saves of v5dev's time in the DiT, and how far it moves the mel.

    python benchmarks/gpt_sovits_cache.py [FOLDER] [--thresholds 0.02 0.1] [--tokens 85]

With no folder it takes seeded weights at full size, whose figures say little of the real ones'.
"""

import argparse
import tempfile
import time
from functools import partial
from operator import itemgetter
from pathlib import Path
from unittest import mock

import harness  # first, since it puts the tests' builders on the path
import numpy as np
import torch
from gpt_sovits_peer import SENTENCE, TOKENS, write
from stepping import begin

from legato.models.registry import load_model
from legato.runtime.devices.choice import choose_device
from legato.runtime.devices.cores import usable_cores
from legato.runtime.devices.placement import Placement


def speak(model, **options):
    """The mel, the seconds in the DiT, and the frames that went through its late blocks."""
    generation, seconds, dit = begin(model, SENTENCE, **options), 0.0, model.renderer.dit
    with mock.patch.object(dit, "late", wraps=dit.late) as late:
        while not generation.finished:
            started = time.perf_counter()
            model.step([generation])
            seconds += (time.perf_counter() - started) * (generation.stage == "dit")
            if generation.error:
                raise generation.error
    return (
        torch.from_numpy(np.concatenate(generation.frames)),
        seconds,
        sum(len(c.args[0]) for c in late.call_args_list),
    )


def quickest(model, rounds, **options):
    return min((speak(model, **options) for _ in range(rounds)), key=itemgetter(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="of v5dev, with a clip and its transcript")
    parser.add_argument("--thresholds", nargs="+", type=float, default=[0.02, 0.05, 0.1])
    parser.add_argument("--tokens", type=int, default=TOKENS, help="the most that are spoken")
    parser.add_argument("--device", default="auto")
    given = parser.parse_args()
    device, threads = choose_device(given.device), usable_cores()
    torch.set_num_threads(threads)
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{threads} threads"
    print(f"{card}, {harness.processor()}", flush=True)
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        folder = given.folder or write(Path(temporary), "v5dev", full=True)
        model = load_model(str(folder), Placement(str(device)))
        model.warm_up()
        timed = partial(quickest, model, 5 if device.type == "cuda" else 1, max_frames=given.tokens)
        exact, whole, all_frames = timed()
        print(f"No cache: {1000 * whole:.0f} ms", flush=True)
        for threshold in given.thresholds:
            mel, seconds, frames = timed(cache_threshold=threshold)
            moved = (mel - exact).norm() / (exact - exact.mean()).norm()
            print(
                f"{threshold}: cuts {1 - frames / all_frames:.0%} of the passes short,",
                f"saves {1 - seconds / whole:.0%} of the time, moves the mel {moved:.2%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
