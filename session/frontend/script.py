"""Cuts, reads and prompts an utterance's text, a bounded amount at a time."""

import copy
from collections import deque
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import regex

from ...models.description import Prompter
from ..text.pronunciations import Pronunciations
from ..text.reading import Reader, Reading
from ..text.segmenter import Segmenter, SegmentText
from .settings import Settings
from .unspoken import Mark

# A segment may grow so many times its model's limit when it is read out, before it is halved.
_GROWTH = 2
_WORD_START = regex.compile(r"(?<=\s)\S")
_GRAPHEME = regex.compile(r"\X")


class Cue(NamedTuple):
    """A segment that is ready for the engine. With no prompt, it has nothing to say."""

    segment: SegmentText
    reading: Reading
    prompt: Any | None


class Script:
    """Making one is cheap. ``cut`` and ``next_cue`` are for a worker thread, one at a time."""

    def __init__(self, settings: Settings, pronunciations: Pronunciations | None) -> None:
        self._settings = settings
        self._pronunciations = pronunciations
        self.upcoming: deque[SegmentText | Mark] = deque()
        # After how many seconds with no more text ``cut`` should be called with none, if at all.
        self.patience: float | None = None

    def cut(self, text: str, mark: Mark | None) -> None:
        """Add to ``upcoming``. Neither text nor a mark means that the caller has paused."""
        segmenter = self._segmenter
        if text:
            self.upcoming += segmenter.push(text)
        if mark:
            self.upcoming += [*segmenter.flush(), mark]
        elif not text:
            self.upcoming += segmenter.idle()
        waits = text and not mark and segmenter.buffered
        self.patience = self._settings.idle_seconds * segmenter.patience if waits else None

    def next_cue(self) -> Cue | None:
        """Take the first of ``upcoming``, if that is a segment."""
        if not self.upcoming or not isinstance(segment := self.upcoming[0], SegmentText):
            return None
        self.upcoming.popleft()
        while True:
            reader = copy.copy(self._reader)
            reading = reader.read(segment.text)
            fits = len(reading.spoken) <= _GROWTH * self._settings.model.segment_chars
            if fits or not (middle := _middle(segment.text)):
                break
            self.upcoming.appendleft(replace(segment, text=segment.text[middle:]))
            segment = SegmentText(segment.text[:middle], ends_sentence=False)
        self._reader = reader
        prompt = self._prompter.prompt(reading.spoken) if reading.spoken else None
        return Cue(segment, reading, prompt)

    @cached_property
    def _segmenter(self) -> Segmenter:
        settings, model = self._settings, self._settings.model
        return Segmenter(
            language=settings.language,
            eager=settings.eager,
            max_chars=model.segment_chars,
            first_max_chars=model.first_segment_chars,
            tags=model.tags,
        )

    @cached_property
    def _reader(self) -> Reader:
        return Reader(
            language=self._settings.language,
            normalize=self._settings.options.normalize,
            pronunciations=self._pronunciations,
            tags=self._settings.model.tags,
        )

    @cached_property
    def _prompter(self) -> Prompter[Any]:
        return self._settings.model.prompter(self._settings.source, self._settings.options)


def _middle(text: str) -> int | None:
    """Where to halve a text: between words if it has several, else between letters."""
    for pattern in (_WORD_START, _GRAPHEME):
        if starts := [match.start() for match in pattern.finditer(text) if match.start()]:
            return min(starts, key=lambda start: abs(2 * start - len(text)))
    return None
