"""An utterance's text, cut into pieces no faster than they are spoken."""

from collections import deque

from .channel import Channel, Mark
from .settings import Settings
from .text.pronunciations import Pronunciations
from .text.reading import Reader, Reading
from .text.segmenter import Segmenter, SegmentText

# Characters cut in one turn, so that one caller's book does not hold up the others.
_SLICE = 400


class Script:
    def __init__(
        self, channel: Channel, settings: Settings, pronunciations: Pronunciations | None
    ) -> None:
        model = settings.model
        self._channel = channel
        self._idle_seconds = settings.idle_seconds
        self._segmenter = Segmenter(
            language=settings.language,
            eager=settings.eager,
            max_chars=model.description.segment_chars,
            first_max_chars=model.description.first_segment_chars,
            tags=model.description.tags,
        )
        self._reader = Reader(
            language=settings.language,
            normalize=settings.options.normalize,
            pronunciations=pronunciations,
            tags=model.description.tags,
        )
        self._may_release = False
        self.upcoming: deque[SegmentText | Mark] = deque()
        # When the caller, or their silence, made the upcoming pieces ready to speak.
        self.released_at = 0.0

    @property
    def due_at(self) -> float | None:
        """When ``advance`` next has something to do, unless more text comes first."""
        if self.upcoming:
            return None
        if self._channel.has_text:
            return 0.0
        pause = self._idle_seconds * self._segmenter.patience
        return self._channel.last_text_at + pause if self._may_release else None

    def advance(self, now: float) -> None:
        """Do a bounded amount of work towards having something in ``upcoming``."""
        due_at = self.due_at
        if due_at is None or now < due_at:
            return
        self.released_at = due_at or self._channel.last_text_at
        item = self._channel.take(_SLICE)
        if isinstance(item, Mark):
            self.upcoming += [*self._segmenter.flush(), item]
        elif item:
            self.upcoming += self._segmenter.push(item)
        else:
            self.upcoming += self._segmenter.idle()
        self._may_release = isinstance(item, str) and bool(item) and self._segmenter.buffered > 0

    def read(self, piece: SegmentText) -> Reading:
        return self._reader.read(piece.text)
