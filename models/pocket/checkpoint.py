"""Reads the weights, under the names that the published files have."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.checkpoints.arrays import Arrays
from ...runtime.checkpoints.stored import Entry
from .files import Files

# Training saves the generator and the codec apart, and calls some of their parts otherwise.
_TRAINING_NAMES = {
    "condition_provider.conditioners.transcript_in_segment.embed": "conditioner.embed",
    "condition_provider.conditioners.speaker_wavs.output_proj.weight": "speaker_proj_weight",
    "fuser.padding_value": "bos_before_voice",
    "in_proj_weight": "in_proj.weight",
    ".conv.conv.": ".conv.",
    ".convtr.convtr.": ".convtr.",
}


def read_weights(files: Files) -> Arrays:
    entries = _trained(files.generator, "flow_lm.") if files.generator else {}
    if files.whole:
        whole = Arrays.open(files.whole)
        entries |= {name: whole.entry(name) for name in whole}
    if files.codec:
        entries |= _trained(files.codec, "mimi.")
    return Arrays(entries, str(files.whole or files.generator))


def _trained(file: Path, prefix: str) -> dict[str, Entry[NDArray[Any]]]:
    stored, entries = Arrays.open(file), {}
    if any(published := stored.under(prefix)):
        return {prefix + name: published.entry(name) for name in published}
    for name in stored:
        entry, renamed = stored.entry(name), name.removeprefix("model.")
        if name.endswith(".weight_g"):
            direction = stored.entry(f"{name[:-1]}v")
            entry, renamed = Entry(direction.shape, partial(_fold, entry, direction)), renamed[:-2]
        for old, new in _TRAINING_NAMES.items():
            renamed = renamed.replace(old, new)
        entries[prefix + renamed] = entry
    return entries


def _fold(norm: Entry[NDArray[Any]], direction: Entry[NDArray[Any]]) -> NDArray[Any]:
    weight = direction.read().astype(np.float32)
    lengths = np.linalg.norm(weight, axis=(1, 2), keepdims=True)
    folded: NDArray[Any] = weight * (norm.read().astype(np.float32) / lengths)
    return folded
