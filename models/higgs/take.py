"""One segment's generation, as the host sees it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...errors import GenerationError
from ..base import Take
from .prompt import Prompt
from .rows import Ints, Rules
from .silence import SilenceLimit


class Drawn(NamedTuple):
    """A row, and what it means for its take."""

    row: Ints
    frame: Ints  # [1, codebooks]: the one that this row completes
    failed: bool
    opens_ending: bool
    last: bool
    spare: bool  # it completes no frame


class HiggsTake(Take):
    def __init__(
        self,
        prompt: Prompt,
        rules: Rules,
        max_frames: int,
        settings: tuple[float, float, float],
        key: int,
        silence: SilenceLimit,
        release: Callable[["HiggsTake"], None],
    ) -> None:
        super().__init__()
        self.prompt, self.settings, self.key = prompt, settings, key
        self._rules, self._max_frames = rules, max_frames
        self._silence, self._release = silence, release
        self._rows = np.empty((max_frames + rules.codebooks - 1, rules.codebooks), np.int64)
        self._received = 0
        self._ends_in_time = False
        self.is_reference = False

        # The batcher's bookkeeping.
        self.limit = len(self._rows)  # rows to draw at most
        self.drawn = 0  # rows whose passes have been launched
        self.given = prompt.tokens  # what is fed before rows feed themselves
        self.position = 0  # of the next token to launch
        self.slot = 0
        self.pages: list[int] = []
        self.last_step = 0
        self.unread: Drawn | None = None

    @property
    def codes(self) -> Ints:
        """Every frame so far."""
        return self._rules.undelay(self._rows[: self._received])

    @property
    def recent(self) -> Ints:
        """The last ``codebooks`` rows, as the device keeps them."""
        books = self._rules.codebooks
        opening = np.full((books, books), self._rules.begin)
        return np.concatenate([opening, self._rows[: self._received]])[-books:]

    def rewind(self) -> None:
        """The cache has been taken away: rebuild it from the rows so far, which do not change."""
        rows = self._rules.audio_tokens(self._rows[: self._received])
        self.given = np.concatenate([self.prompt.tokens, rows])
        self.drawn, self.unread = self._received, None

    def accept(self, drawn: Drawn) -> None:
        if drawn.failed:
            self.error = GenerationError("the model's output is not a number; try --dtype float32")
            self.close()
            return
        if drawn.opens_ending and self._received <= self._max_frames:
            self._ends_in_time = True
        if not drawn.spare:
            self._rows[self._received] = drawn.row
            self._received += 1
            if self._received >= self._rules.codebooks:
                self.frames.append(torch.from_numpy(drawn.frame))
        if drawn.last or self._received >= self.limit:
            self.truncated |= not self._ends_in_time
            self.finished = True
            self.close()

    def shape(self, samples: Tensor, *, last: bool) -> Tensor:
        kept = self._silence.allow(samples.numpy())
        if kept == len(samples):
            return samples
        self.truncated = True
        # Later segments are prompted with a reference's codes, which timing must not change.
        if not self.is_reference:
            self.limit = min(self.limit, self.drawn + 1)
        return samples[:kept]

    def close(self) -> None:
        self.limit = 0
        self._release(self)
