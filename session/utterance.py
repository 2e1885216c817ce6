"""One utterance as its caller sees it."""

import math
from collections.abc import Callable
from typing import Self

from ..errors import BadMessageError, LegatoError
from .admission import ABANDONED, pace
from .channel import MAX_TEXT, Mark
from .events import Done, Event
from .job import Job
from .part import Recording


class Utterance:
    """Push text in and iterate over events. No method blocks, and there is one reader.

    Read to the end or cancel, as leaving a ``with`` block does: until then it counts as open.
    """

    def __init__(
        self,
        job: Job,
        notify: Callable[[Job], None],
        release: Callable[["Utterance", bool], None],
    ) -> None:
        self.model = job.settings.model
        self._job = job
        self._channel = job.channel
        self._notify = notify
        self._release = release
        self._chars = 0
        self._ended = False

    @property
    def room(self) -> int:
        """How many characters ``push`` would take now."""
        return MAX_TEXT - self._channel.chars

    @property
    def recorded(self) -> list[Recording]:
        """The frames of each segment spoken so far, if it was opened with ``record``."""
        return list(self._job.recorded or ())

    def push(self, text: str) -> None:
        """Add any fragment of text. Past ``room`` it is dropped with an error; the rest goes on."""
        if text:
            self._send(text)
            self._chars += len(text)

    def flush(self) -> None:
        """Speak what is buffered. ``Flushed`` follows its audio."""
        self._send(Mark.FLUSH)

    def end(self) -> None:
        """Say that the text is complete. ``Done`` follows its audio."""
        if not self._ended:
            self._send(Mark.END)
            self._ended = True

    def cancel(self) -> None:
        """Stop the work and drop every unread event."""
        self._close(cancelled=True)

    def claim(self, now: float) -> float:
        """The audio seconds a second that this needs: none while nobody could be listening."""
        job = self._job
        if job.over:
            return 0.0
        if job.dry_at > now:
            # On an accelerator a lead is no guide: later segments cost more, with their prompts.
            known = self._ended and not job.costs.overlaps
            left = job.seconds_left(self._chars) if known else math.inf
            return pace(left, job.dry_at - now)
        if job.stalled_at is not None and now - job.stalled_at > ABANDONED:
            return 0.0
        has_text = self._channel.chars or now - self._channel.last_text_at < ABANDONED
        return 1.0 if job.has_work or has_text else 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._channel.closed:
            event, made_room = self._channel.get()
            if made_room:
                self._notify(self._job)
            if event is None:
                await self._channel.wait()
                continue
            if isinstance(event, Done | LegatoError):
                self._close(cancelled=False)
            if isinstance(event, LegatoError):
                raise event
            return event
        raise StopAsyncIteration

    def _send(self, item: str | Mark) -> None:
        if self._channel.closed:
            return
        if self._ended:
            raise BadMessageError("this utterance has ended; start another for more text")
        self._channel.send(item)
        self._notify(self._job)

    def _close(self, *, cancelled: bool) -> None:
        if not self._channel.closed:
            self._channel.close()
            self._job.interrupt()
            self._notify(self._job)
            self._release(self, cancelled and not self._job.over)
