"""What the talker's runner needs to know of one segment."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...runtime.transformer.request import Request
from .sampling import Sampling

Ints: TypeAlias = NDArray[np.int64]

# In place of a code in a prompt: no embedding, and the request's speaker vector.
NONE, VECTOR = -1, -2
LONGEST_BLOCK = 25  # frames


class Sign:
    """What an output means, if it is not a frame."""

    END = 1
    FAILED = 2


@dataclass(slots=True, eq=False, kw_only=True)
class TalkerRequest(Request):
    """A position is the sum of a text id's embedding and of up to one code from each codebook."""

    # [length, 1 + codebooks]: the text id, then the codes.
    prompt: Ints
    # The text id that goes with each frame when that is fed back. Past its end, that is the pad.
    # An id is read only when its step is launched, so more may be added meanwhile.
    text: Sequence[int]
    sampling: Sampling
    vector: NDArray[np.float32] | None = None
    # So many frames at the start may not be silent, and so many may not be the end.
    loud_frames: int = 0
    least_frames: int = 2

    @property
    @abstractmethod
    def codes(self) -> Ints:
        """[received, codebooks]"""
