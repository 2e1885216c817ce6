"""A checkpoint's tensors as NumPy arrays, for a family that starts without torch."""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (it lets safetensors read bfloat16 into NumPy)
import numpy as np
from numpy.typing import NDArray

from .stored import Stored, open_entries


class Arrays(Stored[NDArray[Any]]):
    @classmethod
    def open(cls, file: Path) -> "Arrays":
        return cls(open_entries([file], "np"), str(file))

    def shaped(self, name: str, *shape: int) -> NDArray[Any]:
        """An array that must have that shape, in the type that it was stored in."""
        self.check({name: shape})
        return self[name]

    def floats(self, name: str, *shape: int) -> NDArray[np.float32]:
        return self.shaped(name, *shape).astype(np.float32, copy=False)
