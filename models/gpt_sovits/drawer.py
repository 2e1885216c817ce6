"""Continuous batching for the autoregressive model: who is read, and who draws."""

from collections.abc import Sequence

import torch

from ...errors import GenerationError
from ...runtime.devices.transfers import Download, upload
from ...runtime.devices.work import Work, complete
from ...runtime.transformer.sampler_constants import FAILED
from .ar import MOST_SEQUENCES, SPARE_DRAWS, Ar, Start

# Prompts get no more of a GPU's step than this, so that the sequences under way keep their pace.
_MOST_READ = 4


class Drawing:
    """One segment's tokens."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self.tokens: list[int] = []
        self.ended = False
        self.error: Exception | None = None

    @property
    def truncated(self) -> bool:
        return len(self.tokens) == self.start.options.max_frames


class Drawer:
    """A sequence reserves the cache for its longest course, which is short.

    Every one that is seated draws in every pass, so none can keep its place for long.
    """

    def __init__(self, ar: Ar, *, batched: bool) -> None:
        """If ``batched``, a step does much and waits for the device once. Else it is brief."""
        self._ar = ar
        self._batched = batched
        self._slots: dict[Drawing, int] = {}
        # The one seated sequence whose prompt has not all been read.
        self._reading: tuple[Drawing, Work[None]] | None = None
        self._moved: set[Drawing] = set()
        self._drawn: tuple[list[Drawing], Download] | None = None

    def start(self, drawings: Sequence[Drawing]) -> None:
        """Serve unfinished drawings, most urgent first. A device works on until ``finish``."""
        if not drawings:
            return
        waiting = [each for each in drawings if each not in self._slots]
        if self._batched:
            self._draw(SPARE_DRAWS)
            # After the draws, so that nobody waits for it: it fills the pause between two steps.
            for drawing in waiting[:_MOST_READ]:
                if not self._seat(drawing):
                    break
                while self._reading:
                    self._read_on()
            return
        if not self._reading and drawings[0] in waiting:
            self._seat(drawings[0])
        if self._reading and (drawings[0] in waiting or drawings[0] is self._reading[0]):
            self._read_on()
        else:
            self._draw(1)

    def finish(self) -> set[Drawing]:
        """Wait for the tokens, and return the drawings that have moved on since ``start``."""
        moved, drawn, self._moved, self._drawn = self._moved, self._drawn, set(), None
        if drawn:
            batch, download = drawn
            for drawing, tokens in zip(batch, download.result().tolist(), strict=True):
                self._take(drawing, tokens)
        return moved

    def end(self, drawing: Drawing, error: Exception | None = None) -> None:
        """Free its place."""
        drawing.ended, drawing.error = True, drawing.error or error
        if self._reading and self._reading[0] is drawing:
            self._reading[1].close()
            self._reading = None
        if slot := self._slots.pop(drawing, None):
            self._ar.stack.release(slot)

    def _seat(self, drawing: Drawing) -> bool:
        if len(self._slots) == MOST_SEQUENCES or not (slot := self._ar.seat(drawing.start)):
            return False
        self._slots[drawing] = slot
        self._reading = drawing, self._ar.read(slot, drawing.start)
        return True

    def _read_on(self) -> None:
        assert self._reading
        drawing, work = self._reading
        self._moved.add(drawing)
        try:
            next(work)
        except StopIteration:
            self._reading = None
        except Exception as error:
            self.end(drawing, error)

    def _draw(self, passes: int) -> None:
        unread = self._reading[0] if self._reading else None
        if not (batch := [each for each in self._slots if each is not unread]):
            return
        self._moved.update(batch)
        passes = min(
            passes, max(each.start.options.max_frames - len(each.tokens) for each in batch)
        )
        slots = torch.tensor([self._slots[each] for each in batch], dtype=torch.int32)
        try:
            slots = upload(slots, self._ar.stack.device)
            tokens = torch.stack([complete(self._ar.draw(slots)) for _ in range(passes)], 1)
            self._drawn = batch, Download(tokens)
        except Exception as error:
            # How far each had come is unknown, so none can go on.
            for drawing in batch:
                self.end(drawing, error)

    def _take(self, drawing: Drawing, tokens: Sequence[int]) -> None:
        for token in tokens:
            if token == FAILED:
                fault = (
                    "the model's output is not finite; check the weights, or use --dtype float32"
                )
                return self.end(drawing, GenerationError(fault))
            if token != self._ar.end:
                drawing.tokens.append(token)
            if token == self._ar.end or drawing.truncated:
                return self.end(drawing)
        return None
