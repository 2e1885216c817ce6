"""One segment's generation, as the host sees it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...errors import GenerationError
from ...runtime.transformer.request import Request
from ..retries import RetriedGeneration
from .ending import Ending
from .layout import Prefill
from .rows import Ints, Rules, Sign

# Frames are handed over in blocks, which cost the host far less than single ones. A block has so
# many for each second of the listener's lead, and so takes at most a quarter of it.
_FRAMES_PER_LEAD, LONGEST_BLOCK = 6, 25


class Draw(NamedTuple):
    """One run of the model, from a prompt to the end of its audio."""

    prefill: Prefill
    max_frames: int
    key: int


class HiggsGeneration(RetriedGeneration, Request):
    def __init__(
        self,
        draw: Draw,
        rules: Rules,
        settings: tuple[float, float, float],
        ending: Ending,
        sample_rate: int,
    ) -> None:
        RetriedGeneration.__init__(self, sample_rate)
        self.settings, self._rules = settings, rules
        self._ending = ending
        self.effects.insert(0, ending)
        self.is_reference = False
        # If it is set, this draw is never played. It takes the codes, and gives the next draw.
        self.after_unheard: Callable[[Ints], Draw] | None = None
        self._start(draw)

    def _start(self, draw: Draw) -> None:
        (tokens, shared, prefix), books = draw.prefill, self._rules.codebooks
        limit, lead = draw.max_frames + books - 1, self.lead
        Request.__init__(
            self, len(tokens), limit, draw.key, shared=shared, prefix=prefix, lead=lead
        )
        self.prefill, self._max_frames = draw.prefill, draw.max_frames
        self._rows = np.empty((limit, books), np.int64)
        self._frames = np.empty((draw.max_frames, books), np.int64)
        self._completed = 0  # frames
        self._ending_row = limit  # the row in which the model began to end the audio

    @property
    def rows(self) -> Ints:
        return self._rows[: self.received]

    @property
    def tokens(self) -> Ints:
        """All that is prefilled: after a preemption, the rows so far too."""
        if not self.received:
            return self.prefill.tokens
        return np.concatenate([self.prefill.tokens, self._rules.audio_tokens(self.rows)])

    @property
    def codes(self) -> Ints:
        """Every frame so far."""
        return self._frames[: self._completed]

    @property
    def capped(self) -> bool:
        """The model has not ended the audio."""
        return self._ending_row > self._max_frames

    @property
    def example(self) -> Ints:
        """The codes that may show the model its voice.

        There are none if it was cut short, which would teach it to break off or to babble on.
        """
        return self.codes[: 0 if self.capped or self.opening.has_cut else None]

    @property
    def recent(self) -> Ints:
        """The last ``codebooks`` rows, as the device keeps them."""
        books = self._rules.codebooks
        opening = np.full((books, books), self._rules.begin)
        return np.concatenate([opening, self.rows])[-books:]

    @property
    def next_block(self) -> int:
        to_first_frame = self._rules.codebooks - self.received
        block = max(min(int(self.lead * _FRAMES_PER_LEAD), LONGEST_BLOCK), to_first_frame)
        return min(block, self.limit - self.received)

    def accept(self, outputs: Ints, sign: int) -> None:
        """Take the next rows, each with the playable frame that it completes."""
        rows, frames = outputs[:, 0], outputs[:, 1]
        if sign & Sign.FAILED:
            self.error = GenerationError("the model's output is not a number; try --dtype float32")
            self.close()
            return
        first, newest = self.received, self.received + len(rows) - 1
        if sign & Sign.OPENS_ENDING:
            self._ending_row = min(self._ending_row, newest)
        if sign & Sign.NO_ROW:
            rows, frames = rows[:-1], frames[:-1]
        elif sign & Sign.MARKED and newest >= self._ending_row:
            frames = frames[:-1]  # The ending has cut into it, so it would be a burst of noise.
        self.received += len(rows)
        self._rows[first : self.received] = rows
        if len(frames := frames[max(self._rules.codebooks - 1 - first, 0) :]):
            block = self._frames[self._completed : self._completed + len(frames)]
            block[:] = frames
            self._completed += len(frames)
            if not self.after_unheard:
                self.frames.append(block)
        if sign & Sign.LAST or self.received >= self.limit:
            self.stop()
            self._finish()

    def _finish(self) -> None:
        if after_unheard := self.after_unheard:
            self.after_unheard = None
            self._start(after_unheard(self.example))
            return
        if len(codes := self.codes):
            self.frames.append(self._ending.settle(len(codes), codes[-1:]))
        self.truncated = self.capped
        self.finished = True

    def wind_up(self) -> None:
        # Later segments are prompted with a reference's codes, which timing must not change.
        if self.opening.has_cut or not self.is_reference:
            self.limit = min(self.limit, self.sampled + 1)

    def close(self) -> None:
        self.stop()
