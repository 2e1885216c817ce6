"""One segment's generation, as the host sees it."""

from collections.abc import Callable

import numpy as np

from ...errors import GenerationError
from ..base import Generation
from .ending import Ending
from .layout import Prefill
from .rows import Ints, Rules, Sign
from .silence import SilenceLimit

# Frames are handed over in blocks, which cost the host far less than single ones. A block has so
# many for each second of the listener's lead, and so takes at most a quarter of it.
_FRAMES_PER_LEAD, LONGEST_BLOCK = 6, 25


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
        self._ending, self._release = ending, release
        self.effects += ending, silence
        self._rows = np.empty((max_frames + rules.codebooks - 1, rules.codebooks), np.int64)
        self._frames = np.empty((max_frames, rules.codebooks), np.int64)
        self._received = 0  # rows
        self._completed = 0  # frames
        self._ending_row = len(self._rows)  # the row in which the model began to end the audio
        self.is_reference = False

        # The batcher's bookkeeping.
        self.limit = len(self._rows)  # rows to draw at most
        self.drawn = 0  # rows whose passes have been launched
        self.given = prefill.tokens  # what is fed before rows feed themselves
        self.position = 0  # of the next token to launch
        self.slot = 0
        self.pages: list[int] = []
        self.page_end = 0  # the first position that those have no room for
        self.feeding = False  # it is seated and past what is given, so its rows feed themselves
        self.last_step = 0

    @property
    def rows(self) -> Ints:
        return self._rows[: self._received]

    @property
    def codes(self) -> Ints:
        """Every frame so far."""
        return self._frames[: self._completed]

    @property
    def capped(self) -> bool:
        """The model has not ended the audio."""
        return self._ending_row > self._max_frames

    @property
    def recent(self) -> Ints:
        """The last ``codebooks`` rows, as the device keeps them."""
        books = self._rules.codebooks
        opening = np.full((books, books), self._rules.begin)
        return np.concatenate([opening, self.rows])[-books:]

    @property
    def next_block(self) -> int:
        """The rows that should gather before the next ``accept``."""
        to_first_frame = self._rules.codebooks - self._received
        block = max(min(int(self.lead * _FRAMES_PER_LEAD), LONGEST_BLOCK), to_first_frame)
        return min(block, self.limit - self._received)

    def rewind(self) -> None:
        """The cache has been taken away: rebuild it from the rows so far, which do not change."""
        rows = self._rules.audio_tokens(self.rows)
        self.given = np.concatenate([self.prefill.tokens, rows])
        self.drawn = self._received

    def accept(self, rows: Ints, frames: Ints, sign: int) -> None:
        """Take the next rows and the playable frames that they complete. ``sign`` is the last's."""
        if sign & Sign.FAILED:
            self.error = GenerationError("the model's output is not a number; try --dtype float32")
            self.close()
            return
        first, newest = self._received, self._received + len(rows) - 1
        if sign & Sign.OPENS_ENDING:
            self._ending_row = min(self._ending_row, newest)
        if sign & Sign.NO_ROW:
            rows, frames = rows[:-1], frames[:-1]
        elif sign & Sign.MARKED and newest >= self._ending_row:
            frames = frames[:-1]  # The ending has cut into it, so it would be a burst of noise.
        self._received += len(rows)
        self._rows[first : self._received] = rows
        if len(frames := frames[max(self._rules.codebooks - 1 - first, 0) :]):
            block = self._frames[self._completed : self._completed + len(frames)]
            block[:] = frames
            self._completed += len(frames)
            self.frames.append(block)
        if sign & Sign.LAST or self._received >= self.limit:
            if len(codes := self.codes):
                self.frames.append(self._ending.settle(len(codes), codes[-1:]))
            self.truncated = self.capped
            self.finished = True
            self.close()

    def wind_up(self) -> None:
        # Later segments are prompted with a reference's codes, which timing must not change.
        if not self.is_reference:
            self.limit = min(self.limit, self.drawn + 1)

    def close(self) -> None:
        self.limit = 0
        self._release(self)
