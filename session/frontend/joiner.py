"""Joins sentences into longer segments, so that a model says each in the context of the last."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import regex

from ...text.duration import usual_seconds
from ...text.passages import Gap
from ...text.reading import Reading
from ..events import Ignored
from .settings import Settings

_ENDS_SENTENCE = regex.compile(r"(?r)[\p{Sentence_Terminal}…][^\p{L}\p{N}]*")


class Draft(NamedTuple):
    """A segment that has been read, and has no prompt yet."""

    text: str
    reading: Reading
    gap: Gap
    # Seconds that a break at its end asks for.
    silence: float | None
    ignored: tuple[Ignored, ...]


class Joiner:
    """Holds sentences back until they fill a segment. The text alone decides when that is.

    A segment must be typed and generated while the speech before it plays, so it may only be a few
    times as long as that speech. The first has none before it, and is never held.
    """

    def __init__(self) -> None:
        self.ready: deque[Draft] = deque()
        self.held: Draft | None = None
        # How long the held speech will last, and the shortest of its sentences.
        self.seconds, self._shortest = 0.0, math.inf
        self._released_seconds = 0.0

    def __bool__(self) -> bool:
        return bool(self.ready or self.held)

    def add(
        self,
        draft: Draft,
        settings: Settings,
        may_join: Callable[[Reading, Reading, Reading], bool],
    ) -> None:
        """Take the next sentence. What is held must have the same settings.

        ``may_join`` asks the model about two readings, and the one that they would make.
        """
        seconds = speech_seconds(draft.reading, settings)
        if self.held and self.seconds + seconds <= self._room(settings) and _may_follow(draft):
            joined = _join(self.held, draft)
            if may_join(self.held.reading, draft.reading, joined.reading):
                self.held, draft = None, joined
        if self.held:
            self.release()
        self.held = draft
        self.seconds += seconds
        self._shortest = min(self._shortest, seconds)
        # Waiting to see whether a still shorter one comes would seldom be worth the delay.
        if self.seconds + self._shortest > self._room(settings) or not _may_go_on(draft):
            self.release()

    def release(self) -> None:
        """End the segment that is being filled."""
        if self.held:
            self.ready.append(self.held)
        self._released_seconds += self.seconds
        self.held, self.seconds, self._shortest = None, 0.0, math.inf

    def _room(self, settings: Settings) -> float:
        joining = settings.model.joining
        # Within a segment, the pauses between sentences are the model's own.
        if joining is None or settings.fixed_pause is not None:
            return -math.inf
        # A model may keep its own pace and have its audio stretched, so speed allows no more text.
        longest = joining.longest / max(settings.options.speed, 1)
        return min(joining.growth * self._released_seconds, longest)


def speech_seconds(reading: Reading, settings: Settings) -> float:
    return usual_seconds(reading.spoken, settings.model.tags) / settings.options.speed


# A model with no word times can time a mark only at a segment's start or end. So these two keep a
# mark that opens a sentence at a start, and any other no later than its sentence's end.


def _may_follow(draft: Draft) -> bool:
    opens_with_mark = any(not word for _, word in draft.reading.marks)
    return bool(draft.reading.spoken) and draft.gap is not Gap.PARAGRAPH and not opens_with_mark


def _may_go_on(draft: Draft) -> bool:
    if draft.silence is not None or any(word for _, word in draft.reading.marks):
        return False
    return bool(_ENDS_SENTENCE.match(draft.reading.spoken))


def _join(first: Draft, second: Draft) -> Draft:
    one, other = first.reading, second.reading
    n = len(one.spoken.split())
    reading = replace(
        one,
        spoken=f"{one.spoken} {other.spoken}",
        words=(*one.words, *(w._replace(first=w.first + n, stop=w.stop + n) for w in other.words)),
        marks=(*one.marks, *((name, word + n) for name, word in other.marks)),
        spelled=(*one.spelled, *((start + n, stop + n) for start, stop in other.spelled)),
    )
    text, ignored = first.text + second.text, first.ignored + second.ignored
    return Draft(text, reading, first.gap, second.silence, ignored)
