"""Clones a voice from a clip alone. Torch is loaded for the first clip, and not at the start."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from ...codecs.decoder import Samples
from ...errors import BadInputError
from ...runtime.checkpoints.arrays import Arrays
from ..base import Cloner
from .config import PocketConfig
from .files import how_to_clone

_ENCODER = "encoder", "downsample"
_VALUES_HASHED = 1024


class PocketCloner(Cloner):
    """Models that have the same encoder share a recipe, since each projects the latents itself."""

    def __init__(self, name: str, weights: Arrays, config: PocketConfig) -> None:
        self._name, self._config, self._codec = name, config, weights.under("mimi.")
        self._names = sorted(name for name in self._codec if name.startswith(_ENCODER))
        digest, self._has_encoder = hashlib.sha256(), False
        for each in self._names:
            start = self._codec[each].ravel()[:_VALUES_HASHED].astype(np.float32)
            digest.update(start.tobytes())
            # The open release holds zeros in the place of its convolutions.
            self._has_encoder |= each.startswith("encoder.") and bool(start.any())
        self.sample_rate = config.mimi.sample_rate
        self.recipe = f"pocket-1-{digest.hexdigest()[:16]}"

    def encode(self, samples: Samples, transcript: str | None) -> NDArray[np.int64]:
        """The model has no codes, but a stored voice must have some."""
        if not self._has_encoder:
            raise BadInputError(
                f"{self._name} has the open weights, which cannot clone voices; "
                f"{how_to_clone(self._config)}"
            )
        return np.zeros((1, 1), np.int64)

    def features(self, samples: Samples) -> dict[str, NDArray[np.float32]]:
        import torch

        from ...runtime.checkpoints.weights import Entry, Weights
        from .encoder import encode_clip

        tensors = ((n, torch.from_numpy(self._codec[n].astype(np.float32))) for n in self._names)
        weights = Weights({name: Entry.of(each) for name, each in tensors}, self._codec.source)
        return {"latents": encode_clip(weights, self._config.mimi, samples)}
