"""Starts models on a pretend card, and prints each kernel that is compiled as a line of JSON.

    python tests/support/card_trial.py sm_86 FOLDER_FOR_CHECKPOINTS [--only higgs-v3]

Warming a model up launches all that it ever will, so that no caller waits for the compiler.
"""

import argparse
import json
import math
import re
from collections import defaultdict
from pathlib import Path
from unittest import mock

import torch
import triton
from pretend_card import CARDS, DEVICE, compile_to_layout, plug_in
from published_sizes import CHECKPOINTS, source_of

from legato.models.registry import load_model
from legato.runtime.devices.capture import Capturer
from legato.runtime.devices.choice import has_fp8
from legato.runtime.devices.placement import DTYPES, Placement
from legato.runtime.kernels.cuda.card import card_of
from legato.runtime.transformer import tilings, triton_matmul
from legato.runtime.transformer.quantization import Quantized

_FEATURES = {
    "stages": r"async_\w*copy_global_to_local",
    "fp8": r"f8E4M3",
    "int8": r"xi8, #ttg\.dot_op",
    "dependent launch": r"griddepcontrol",
    "TMA": r"tensordesc|cp\.async\.bulk",
}


class Compiler:
    """It goes on to machine code when a kernel is first launched, or first uses a feature."""

    def __init__(self, *, always_finishes):
        self._always_finishes, self._finished = always_finishes, set()

    def __call__(self, source, **named):
        kernel = compile_to_layout(source, **named)
        name, code = f"{source.fn.__module__}.{source.name}", kernel.asm["source"]
        # Triton would rewrite a descriptor for a card without TMA, so the source is searched too.
        features = {
            f for f, form in _FEATURES.items() if re.search(form, code + kernel.asm["ttgir"])
        }
        features |= {"dependent launch"} if kernel.metadata.launch_pdl else set()
        row = {
            "kernel": name,
            "calls": re.findall(r'tt\.func private @"?([\w.]+?)__', code),
            "features": sorted(features),
            "stages": kernel.metadata.num_stages,
            "shared": kernel.metadata.shared,
        }
        uses = {(name, feature) for feature in (None, *features)}
        if self._always_finishes or uses - self._finished:
            self._finished |= uses
            row["shared_in_the_end"] = triton.compile(source, **named).metadata.shared
        print(json.dumps(row), flush=True)
        return kernel


def capture_cheaply(*, every):
    """In place of a ``Capturer``'s call, which does the work twice for each of a graph's sizes."""
    seen = defaultdict(set)

    def capture(capturer, work):
        # Sizes that are close together launch the same kernels.
        sizes = [n for n in getattr(work, "args", ()) if isinstance(n, int)]
        key = tuple(n if every else int(math.log(n + 1, 1.4)) for n in sizes)
        if not sizes or key not in seen[capturer]:
            seen[capturer].add(key)
            work()
        return lambda: None

    return capture


def precisions(*, every):
    narrow = ["int8", "fp8"] if has_fp8(DEVICE) else ["int8"]
    if every:
        return [(wide, kind) for wide in DTYPES for kind in (None, *narrow)]
    return [(None, None), ("float32", None), *((None, kind) for kind in narrow)]


def start(source, checkpoint, *, every):
    for precision in precisions(every=every)[: None if checkpoint.generator else 1]:
        model = load_model(source, Placement("cuda", *precision))
        if checkpoint.generator:
            model.warm_up()
    if checkpoint.decoder:
        model.decoder.warm_up()


def multiply(kind, tiling):
    x = torch.empty(1024, 1024, dtype=kind, device=DEVICE)
    matrix = Quantized(x, x.new_empty(1024, dtype=torch.float32)) if x.itemsize == 1 else x
    with mock.patch.object(triton_matmul, "choose_tiling", return_value=tiling):
        triton_matmul.multiply(matrix, matrix, torch.bfloat16)


def multiply_in_every_tiling():
    """A card with another number of cores would choose others for the same models."""
    kinds = [torch.float32, torch.bfloat16, torch.float16, torch.int8]
    for kind in kinds + [torch.float8_e4m3fn] * has_fp8(DEVICE):
        for tiling in tilings.tilings_for(card_of(DEVICE), kind.itemsize):
            multiply(kind, tiling)
    # Last, one with more stages than there is room for.
    multiply(torch.bfloat16, tilings.Tiling(64, 64, 0, 512, 4, 4, 0.0, 0.0))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("card", choices=CARDS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=CHECKPOINTS, nargs="+")
    parser.add_argument("--all", action="store_true", help="every precision and size, to the end")
    given = parser.parse_args()
    sources = {name: source_of(name, given.folder) for name in given.only or CHECKPOINTS}
    plug_in(CARDS[given.card])
    triton.compiler.compile = Compiler(always_finishes=given.all)
    Capturer.__call__ = capture_cheaply(every=given.all)
    for name, source in sources.items():
        start(source, CHECKPOINTS[name], every=given.all)
    if not given.only:
        multiply_in_every_tiling()


if __name__ == "__main__":
    main()
