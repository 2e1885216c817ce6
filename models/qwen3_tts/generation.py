"""One segment's generation, as the host sees it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import GenerationError
from ..retries import RetriedGeneration
from .request import LONGEST_BLOCK, Ints, Sign, TalkerRequest

# Frames are handed over in blocks, which cost the host far less than single ones. A block has so
# many for each second of the listener's lead, and so takes at most a quarter of it.
_FRAMES_PER_LEAD = 3
# 4 s. A model that misses its end goes on in room tone, which can be too loud to count as silence.
_MOST_SILENT_FRAMES = 50


class QwenGeneration(RetriedGeneration, TalkerRequest):
    def __init__(self, sample_rate: int, silent: NDArray[np.bool_] | None, **request: Any) -> None:
        """``silent`` tells by a frame's first code whether nobody speaks in it, if known."""
        RetriedGeneration.__init__(self, sample_rate)
        TalkerRequest.__init__(self, len(request["prompt"]), **request)
        self.cap = self.limit
        # Later segments go on from its codes, which timing must then not change.
        self.sets_voice = self._is_wound_up = False
        self._codes = np.empty((self.cap, self.prompt.shape[1] - 1), np.int64)
        self._silent, self._silent_frames = silent, 0

    @property
    def codes(self) -> Ints:
        return self._codes[: self.received]

    @property
    def awaits_text(self) -> bool:
        return self.received >= self.limit and not self.finished

    @property
    def next_block(self) -> int:
        block = min(max(int(self.lead * _FRAMES_PER_LEAD), 1), LONGEST_BLOCK)
        return min(block, self.cap - self.received)

    def accept(self, outputs: Ints, sign: int) -> None:
        if sign & Sign.FAILED:
            self.error = GenerationError("the model's output is not a number; try --dtype float32")
            self.close()
            return
        first, frames = self.received, outputs[:-1] if sign & Sign.END else outputs
        if self._silent is not None:
            self._limit_silence(self._silent[frames[:, 0]].tolist())
        self.received = min(first + len(frames), self.cap)
        if len(block := self._codes[first : self.received]):
            block[:] = frames[: len(block)]
            self.frames.append(block)
        self.truncated = self.received == self.cap
        if self.truncated or sign & Sign.END:
            self.stop()
            self.finished = True

    def follow(self, text: list[int], cap: int, *, is_whole: bool) -> None:
        """Take all its later text so far, whose end is not fed to the model until it ``is_whole``.

        It may not stop before that, which also holds it to the same frames however text arrives.
        """
        self.text, self.least_frames = text, max(len(text), self.least_frames)
        if not self._is_wound_up:
            self.cap, self._codes = cap, np.resize(self._codes, (cap, self._codes.shape[1]))
        self.limit = self.cap if is_whole else min(self.cap, len(text))

    def wind_up(self) -> None:
        if self.opening.has_cut or not self.sets_voice:
            self.cap = min(self.cap, self.sampled + 1)
            self.limit, self._is_wound_up = min(self.limit, self.cap), True

    def close(self) -> None:
        self.stop()

    def _limit_silence(self, silent: list[bool]) -> None:
        for count, is_silent in enumerate(silent, start=self.received + 1):
            self._silent_frames = self._silent_frames + 1 if is_silent else 0
            if self._silent_frames == _MOST_SILENT_FRAMES:
                self.cap = min(self.cap, count)
