"""A preset voice: the keys and values that the makers saved after running its clip."""

from pathlib import Path

import numpy as np

from ...errors import ModelError
from ...runtime.checkpoints.arrays import Arrays
from ...runtime.transformer.host_cache import HostCache
from .config import Transformer

# Their clips are from Expresso and EARS.
_NON_COMMERCIAL = "cosette", "jean"


class Preset:
    """Its file is read when the cache lacks it, and is not held open in between."""

    def __init__(self, file: Path, sizes: Transformer) -> None:
        terms = " (non-commercial)" * (file.stem in _NON_COMMERCIAL)
        self.title = file.stem.replace("_", " ").title() + terms
        self._file, self._sizes = file, sizes
        self.length, _ = self._open()

    def write(self, cache: HostCache, pages: list[int]) -> None:
        length, layers = self._open()
        if length != self.length:
            raise ModelError(f"{self._file} has changed since the model started: start it again")
        for number, layer in enumerate(layers):
            keys, values = layer["cache"][:, 0, :length].astype(np.float32, copy=False)
            cache.write(pages, number, keys, values)

    def _open(self) -> tuple[int, list[Arrays]]:
        saved, sizes = Arrays.open(self._file), self._sizes
        names = (f"transformer.layers.{n}.self_attn/" for n in range(sizes.num_layers))
        first, *_ = layers = list(map(saved.under, names))
        # Older files give the length as a tensor's shape. Any cache may have room to spare.
        is_old = "current_end" in first
        length = first.shape("current_end")[0] if is_old else int(first.shaped("offset", 1)[0])
        room = first.shape("cache")[2:3]
        for layer in layers:
            layer.check({"cache": (2, 1, *room, sizes.kv_heads, sizes.head_width)})
        if not 0 < length <= room[0]:
            raise ModelError(f"{self._file} holds no voice: download or export it again")
        return length, layers
