"""One segment's generation, as the host sees it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...errors import GenerationError
from ..base import Generation
from .ending import Ending
from .layout import Prefill
from .rows import Ints, Rules, Sign
from .silence import SilenceLimit

# Frames are handed over in blocks, which cost the host far less than single ones. A block has so
# many for each second of the listener's lead, and so takes at most a quarter of it.
_FRAMES_PER_LEAD, _LONGEST_BLOCK = 6, 25


class HiggsGeneration(Generation):
    def __init__(
        self,
        prefill: Prefill,
        rules: Rules,
        max_frames: int,
        settings: tuple[float, float, float],
        key: int,
        ending: Ending,
        silence: SilenceLimit,
        release: Callable[["HiggsGeneration"], None],
    ) -> None:
        super().__init__()
        self.prefill, self.settings, self.key = prefill, settings, key
        self._rules, self._max_frames = rules, max_frames
        self._ending, self._silence, self._release = ending, silence, release
        self._rows = np.empty((max_frames + rules.codebooks - 1, rules.codebooks), np.int64)
        self._received = 0  # rows
        self._handed = 0  # frames
        self._block_end = rules.codebooks
        self._ending_row = len(self._rows)  # the row in which the model began to end the audio
        self.is_reference = False

        # The batcher's bookkeeping.
        self.limit = len(self._rows)  # rows to draw at most
        self.drawn = 0  # rows whose passes have been launched
        self.given = prefill.tokens  # what is fed before rows feed themselves
        self.position = 0  # of the next token to launch
        self.slot = 0
        self.pages: list[int] = []
        self.last_step = 0
        self.unread: tuple[Ints, int] | None = None

    @property
    def codes(self) -> Ints:
        """Every frame so far."""
        return self._frames_from(0)

    @property
    def capped(self) -> bool:
        """The model has not ended the audio. Unlike ``truncated``, no decode can change this."""
        return self._ending_row > self._max_frames

    @property
    def recent(self) -> Ints:
        """The last ``codebooks`` rows, as the device keeps them."""
        books = self._rules.codebooks
        opening = np.full((books, books), self._rules.begin)
        return np.concatenate([opening, self._rows[: self._received]])[-books:]

    def rewind(self) -> None:
        """The cache has been taken away: rebuild it from the rows so far, which do not change."""
        rows = self._rules.audio_tokens(self._rows[: self._received])
        self.given = np.concatenate([self.prefill.tokens, rows])
        self.drawn, self.unread = self._received, None

    def accept(self, row: Ints, sign: int) -> None:
        """Take the next row, with the ``Sign`` bits that the rules read in it."""
        if sign & Sign.FAILED:
            self.error = GenerationError("the model's output is not a number; try --dtype float32")
            self.close()
            return
        if sign & Sign.OPENS_ENDING:
            self._ending_row = min(self._ending_row, self._received)
        if not sign & Sign.NO_FRAME:
            self._rows[self._received] = row
            self._received += 1
        if sign & Sign.LAST or self._received >= self.limit:
            self._hand_over()
            if len(codes := self.codes):
                self.frames.append(torch.from_numpy(self._ending.settle(len(codes), codes[-1:])))
            self.truncated |= self.capped
            self.finished = True
            self.close()
        elif self._received >= self._block_end:
            self._hand_over()

    def _hand_over(self) -> None:
        frames = self._frames_from(self._handed)
        if len(frames):
            self.frames.append(torch.from_numpy(frames))
        self._handed = max(self._received - self._rules.codebooks + 1, 0)
        self._block_end = self._received + min(int(self.lead * _FRAMES_PER_LEAD), _LONGEST_BLOCK)

    def _frames_from(self, first: int) -> Ints:
        """Leaves out frames that the ending has cut into, which would be a burst of noise."""
        rules = self._rules
        frames = rules.undelay(self._rows[first : self._received])
        if self._ending_row < self._received:
            last_rows = np.arange(len(frames)) + (first + rules.codebooks - 1)
            frames = frames[(last_rows < self._ending_row) | (frames < rules.begin).all(1)]
        return rules.playable(frames)

    def shape(self, samples: Tensor, *, last: bool) -> Tensor:
        decoded = samples.numpy()
        audio = self._ending.shape(decoded)
        kept = self._silence.allow(audio)
        if kept == len(audio):
            return samples if audio is decoded else torch.from_numpy(audio)
        self.truncated = True
        # Later segments are prompted with a reference's codes, which timing must not change.
        if not self.is_reference:
            self.limit = min(self.limit, self.drawn + 1)
        return torch.from_numpy(audio[:kept])

    def close(self) -> None:
        self.limit = 0
        self._release(self)
