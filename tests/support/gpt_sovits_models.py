"""Seeded GPT-SoVITS models that the tests of one process share, and stepping them by hand."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import seeded_gpt_sovits
import torch

from legato.models.gpt_sovits.checkpoint import open_checkpoint
from legato.models.gpt_sovits.files import locate
from legato.models.gpt_sovits.model import SovitsModel
from legato.runtime.devices.placement import Placement


@cache
def folder(version, **sizes):
    made = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, made)
    return seeded_gpt_sovits.write(made / "tuned", version, **sizes)


def load(folder, *, batched=False, device="cpu", dtype="float32", quantization=None):
    placement = Placement(str(device), dtype, quantization)
    return SovitsModel(open_checkpoint(locate(str(folder))), placement, batched=batched)


@cache
def model(version, *, batched=False):
    return load(folder(version), batched=batched)


def run(model, *generations):
    """Step them together until all have ended, and return each one's frames."""
    for _ in range(10_000):
        assert not any(generation.error for generation in generations), generations[0].error
        if not (running := [each for each in generations if not each.finished]):
            return [np.concatenate(generation.frames) for generation in generations]
        model.step(running)
    raise AssertionError("the generations made no progress")


def with_tokens(generation, count):
    """Skip the autoregressive model, with tokens that depend on their count alone."""
    tokens = torch.randint(1024, (count,), generator=torch.Generator().manual_seed(count))
    generation.request.tokens, generation.request.ended = tokens.tolist(), True
    return generation


def error(actual, expected):
    """As a share of the peak."""
    actual, expected = torch.as_tensor(actual), torch.as_tensor(expected)
    assert actual.shape == expected.shape
    return float((actual - expected).abs().max() / expected.abs().max())
