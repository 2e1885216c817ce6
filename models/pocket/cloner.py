"""Clones a voice from a clip alone. Only this needs torch, so it is loaded late."""

import hashlib
from functools import partial
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from ...codecs.decoder import Samples
from ...errors import ModelError
from ...runtime.devices.background import in_background
from ...runtime.devices.cores import kernel_threads
from ...runtime.networks.layers import Floats
from ..base import Cloner
from .checkpoint import read_weights
from .files import Files

_VALUES_HASHED = 1024


class PocketCloner(Cloner):
    """Models that have the same encoder share a recipe, since each projects the latents itself.

    The encoder is read for each clip, so that neither it nor its file takes memory in between.
    """

    def __init__(self, files: Files, recipe: str) -> None:
        self._files, self.recipe = files, recipe
        self.sample_rate = files.config.mimi.sample_rate

    def encode(self, samples: Samples, transcript: str | None) -> NDArray[np.int64]:
        """The model has no codes, but a stored voice must have some."""
        return np.zeros((1, 1), np.int64)

    def features(self, samples: Samples) -> dict[str, Floats]:
        return {"latents": in_background(partial(self._latents, samples))}

    def warm_up(self) -> None:
        """Importing torch holds up every thread, and listeners would hear that."""
        import_module(".encoder", __package__)

    def _latents(self, samples: Samples) -> Floats:
        import torch

        from ...runtime.checkpoints.weights import Entry, Weights
        from .encoder import encode_clip

        name, encoder = self._files.name, _read_encoder(self._files)
        if _recipe(encoder) != self.recipe:
            raise ModelError(f"the weights of {name} have changed since it started: start it again")
        torch.set_num_threads(kernel_threads())
        weights = Weights({n: Entry.of(torch.from_numpy(a)) for n, a in encoder.items()}, name)
        return encode_clip(weights, self._files.config.mimi, samples)


def cloner_of(files: Files) -> PocketCloner | None:
    """The open release has none, and holds zeros in place of the encoder."""
    encoder = _read_encoder(files)
    has_encoder = any(a.any() for name, a in encoder.items() if name.startswith("encoder."))
    return PocketCloner(files, _recipe(encoder)) if has_encoder else None


def _read_encoder(files: Files) -> dict[str, Floats]:
    codec = read_weights(files).under("mimi.")
    names = (name for name in sorted(codec) if name.startswith(("encoder", "downsample")))
    return {name: codec[name].astype(np.float32) for name in names}


def _recipe(encoder: dict[str, Floats]) -> str:
    starts = b"".join(array.ravel()[:_VALUES_HASHED].tobytes() for array in encoder.values())
    return f"pocket-1-{hashlib.sha256(starts).hexdigest()[:16]}"
