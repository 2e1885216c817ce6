"""Clones a voice from a clip alone. Only this needs torch, so it is loaded late."""

import hashlib
from collections.abc import Iterator
from functools import partial
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from ...codecs.decoder import Samples
from ...errors import BadInputError, ModelError
from ...runtime.devices.background import in_background
from ...runtime.devices.cores import kernel_threads
from ...runtime.networks.layers import Floats
from ..base import Cloner
from .checkpoint import read_weights
from .files import Files, how_to_clone

_VALUES_HASHED = 1024


class PocketCloner(Cloner):
    """Models that have the same encoder share a recipe, since each projects the latents itself.

    The encoder is read for each clip, so that neither it nor its file takes memory in between.
    """

    def __init__(self, files: Files) -> None:
        self._files, self.sample_rate = files, files.config.mimi.sample_rate
        encoder = dict(self._read_encoder())
        self.recipe = _recipe(encoder)
        # The open release holds zeros in its place.
        self._has_encoder = any(a.any() for n, a in encoder.items() if n.startswith("encoder."))

    def encode(self, samples: Samples, transcript: str | None) -> NDArray[np.int64]:
        """The model has no codes, but a stored voice must have some."""
        if not self._has_encoder:
            raise BadInputError(
                f"{self._files.name} has the open weights, which cannot clone voices; "
                f"{how_to_clone(self._files.config)}"
            )
        return np.zeros((1, 1), np.int64)

    def features(self, samples: Samples) -> dict[str, Floats]:
        return {"latents": in_background(partial(self._latents, samples))}

    def warm_up(self) -> None:
        """Importing torch holds up every thread, and listeners would hear that."""
        if self._has_encoder:
            import_module(".encoder", __package__)

    def _latents(self, samples: Samples) -> Floats:
        import torch

        from ...runtime.checkpoints.weights import Entry, Weights
        from .encoder import encode_clip

        name, encoder = self._files.name, dict(self._read_encoder())
        if _recipe(encoder) != self.recipe:
            raise ModelError(f"the weights of {name} have changed since it started: start it again")
        torch.set_num_threads(kernel_threads())
        weights = Weights({n: Entry.of(torch.from_numpy(a)) for n, a in encoder.items()}, name)
        return encode_clip(weights, self._files.config.mimi, samples)

    def _read_encoder(self) -> Iterator[tuple[str, Floats]]:
        codec = read_weights(self._files).under("mimi.")
        for name in sorted(codec):
            if name.startswith(("encoder", "downsample")):
                yield name, codec[name].astype(np.float32)


def _recipe(encoder: dict[str, Floats]) -> str:
    starts = b"".join(array.ravel()[:_VALUES_HASHED].tobytes() for array in encoder.values())
    return f"pocket-1-{hashlib.sha256(starts).hexdigest()[:16]}"
