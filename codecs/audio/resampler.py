"""Rate conversion whose output does not depend on how the input was cut up."""

import os

import numpy as np
import soxr

from .pcm import Samples

# soxr filters in FFT blocks and by default holds back up to 85 ms, more than a whole first chunk.
# Its smallest blocks run the same filter and halve that. The Python binding has no argument for
# them, but the library reads these whenever it builds a resampler.
os.environ.setdefault("SOXR_MIN_DFT_SIZE", "8")
os.environ.setdefault("SOXR_LARGE_DFT_SIZE", "8")


class Resampler:
    """One stream's resampler. It shifts nothing in time."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._source_rate, self._target_rate = source_rate, target_rate
        self._stream = soxr.ResampleStream(source_rate, target_rate, 1, "float32", "HQ")
        self._taken = self._given = 0

    def push(self, samples: Samples) -> Samples:
        resampled: Samples = self._stream.resample_chunk(samples)
        self._taken += len(samples)
        self._given += len(resampled)
        return resampled

    def drain(self) -> Samples:
        """Give what is held back, as if silence followed. The stream may go on afterwards."""
        # Counting from the stream's start keeps roundings from adding up over many drains.
        due = (2 * self._taken * self._target_rate + self._source_rate) // (2 * self._source_rate)
        tail = np.zeros(max(due - self._given, 0), np.float32)
        held = self._stream.resample_chunk(tail[:0], last=True)[: len(tail)]
        tail[: len(held)] = held
        self._given += len(tail)
        self._stream.clear()
        return tail
