"""A checkpoint's tensors, for torch."""

import hashlib
import itertools
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from .files import shards
from .stored import Entry as Entry
from .stored import Shapes as Shapes
from .stored import Stored, open_entries

_VALUES_HASHED = 1024
# Torch's two namings of a norm and its direction.
_WEIGHT_NORMS = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)


class Weights(Stored[Tensor]):
    @classmethod
    def open(cls, folder: Path) -> "Weights":
        """The tensors of a folder of safetensors files."""
        return cls(open_entries(shards(folder), "pt"), str(folder))

    def folded(self) -> "Weights":
        """The same with weight norm applied: a norm and a direction become a float32 ``weight``."""
        entries = {name: self.entry(name) for name in self}
        for name, (norm, direction) in itertools.product(self, _WEIGHT_NORMS):
            if name.endswith(norm):
                stem = name.removesuffix(norm)
                pair = self.entry(name), self.entry(stem + direction)
                del entries[name], entries[stem + direction]
                entries[f"{stem}weight"] = Entry(pair[1].shape, partial(_fold, *pair))
        return Weights(entries, self.source)

    def load(
        self,
        expected: Shapes,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> dict[str, Tensor]:
        """Check all the expected tensors, then read them."""
        self.check(expected)
        return {name: self[name].to(device, dtype) for name in expected}


def fingerprint(tensors: Iterable[Tensor]) -> str:
    """Hashes the start of each tensor: any training changes that, and the rest is large."""
    starts = torch.cat([tensor.flatten()[:_VALUES_HASHED].float() for tensor in tensors])
    return hashlib.sha256(starts.cpu().numpy().tobytes()).hexdigest()[:16]


def _fold(norm: Entry[Tensor], direction: Entry[Tensor]) -> Tensor:
    weight = direction.read().float()
    across = [axis for axis, size in enumerate(norm.shape) if size == 1]
    length: Tensor = torch.linalg.vector_norm(weight, dim=across, keepdim=True)
    return weight * (norm.read().float() / length)
