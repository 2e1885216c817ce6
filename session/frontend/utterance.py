"""One utterance as its caller sees it."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple, Self

from ...errors import BadMessageError, OverloadedError
from ..events import Audio, Event
from ..faults import fault_of, report
from ..link import Link
from ..messages import Decoded, Fault, Open, Recorded
from .account import Account
from .admission import Admission
from .callers import Caller
from .dispatcher import Dispatcher
from .feeder import Feeder
from .leases import Lease
from .place import Place
from .playout import Playout
from .script import Cue, Script
from .settings import Settings
from .styling import Stylist
from .unspoken import MAX_TEXT, Mark


class Shared(NamedTuple):
    """What all of a front end's utterances use."""

    link: Link
    admission: Admission
    # Apart, so that audio never waits behind a slow phonemiser.
    text_threads: Executor
    audio_threads: Executor
    # Those that are open, by number.
    utterances: dict[int, "Utterance"]


class Utterance:
    """Push text in and iterate over events. No method blocks, and there is one reader.

    It belongs to the event loop that opened it. Read to the end or cancel, as leaving a ``with``
    block does: until then it counts as open.
    """

    def __init__(
        self,
        opening: Open,
        settings: Settings,
        caller: Caller,
        shared: Shared,
        lease: Lease,
        account: Account,
    ) -> None:
        self.loop = asyncio.get_running_loop()
        # Each segment so far in its own voice, if it was opened with ``record``.
        self.recorded: list[Recorded] = []
        self._opening = opening
        self._settings = settings
        self._shared = shared
        self._lease = lease
        self._account = account
        self._ended = self._closed = False

        # Text becomes cues. Each waits here, in order, for its samples.
        script = Script(settings, lease.catalog.pronunciations(settings))
        self._feeder = Feeder(script, Stylist(settings, lease.resolve), shared.text_threads)
        self._cues: deque[Cue | Mark | Fault] = deque()

        # Samples become events, only as fast as those are read.
        self._decoded: deque[Decoded | Fault] = deque()
        self._events: deque[Event] = deque()
        self._playout = Playout(settings, self._events.append)
        self._playing_out: asyncio.Future[None] | None = None
        self._may_read = asyncio.Event()
        self._finished = False

        unread = self._decoded, self._events
        self.place = Place(caller, shared.admission, self._feeder, self._cues, unread)
        self._dispatcher = Dispatcher(
            opening, settings, shared.link, self.place, self._feeder, self._cues, self._may_read.set
        )

    @property
    def room(self) -> int:
        """How many characters ``push`` would take now."""
        return MAX_TEXT - self._feeder.unspoken.chars

    def push(self, text: str) -> None:
        """Add any fragment of text. Past ``room`` it is dropped with an error; the rest goes on."""
        if "<" in text and not self._closed:
            self._lease.hold_all()  # A tag may name the voice of any model.
        if text and not self._closed:
            self._add(text)
            self._account.note_text(text)

    def flush(self) -> None:
        """Speak what is buffered. ``Flushed`` follows its audio."""
        self._add(Mark.FLUSH)

    def end(self) -> None:
        """Say that the text is complete. ``Done`` follows its audio."""
        if not self._ended:
            self._add(Mark.END)
            self._ended = True

    def cancel(self) -> None:
        """Stop the work and drop every unread event."""
        self._close("cancelled")

    def receive(self, message: Decoded | Fault) -> None:
        """Take what the engine has sent."""
        if self._closed:
            return
        if isinstance(message, Decoded) and (count := len(message.samples)):
            self.place.note_audio(count / self._settings.model.sample_rate)
        self._decoded.append(message)
        self._may_read.set()

    def abort(self, fault: Fault) -> None:
        """Fail ahead of the audio that is unread, for which there is no time left."""
        self._decoded.appendleft(fault)
        self._may_read.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        try:
            event = await self._next_event()
        except Exception as error:
            event = fault_of(error, "encoding")
        if event is None:
            raise StopAsyncIteration
        if isinstance(event, Fault):
            is_refusal = isinstance(event.error, OverloadedError)
            self._close("refused" if is_refusal else "failed", event.error.code)
            raise report(event)
        self.place.note_activity()
        if isinstance(event, Audio):
            self._account.note_audio(event)
        return event

    def _add(self, item: str | Mark) -> None:
        if self._closed:
            return
        if self._ended:
            raise BadMessageError("this utterance has ended; start another for more text")
        self._dispatcher.add(item)
        self.place.note_activity()

    async def _next_event(self) -> Event | Fault | None:
        while not self._closed:
            if self._playing_out:
                await asyncio.shield(self._playing_out)  # A read that times out loses nothing.
                self._playing_out = None
            elif self._events:
                return self._events.popleft()
            elif self._finished:
                self._close("completed")
                return self._account.done(self._playout.samples, self._opening.seed)
            elif isinstance(work := self._next_work(), Fault):
                return work
            elif work:
                self._play_out(work)
            else:
                self._may_read.clear()
                await self._may_read.wait()
        return None

    def _next_work(self) -> Callable[[], None] | Fault | None:
        """What the playout can do next, if anything."""
        if self._playout.owes_silence:
            return self._playout.keep_silent
        cue = self._cues[0] if self._cues else self._dispatcher.unfinished
        if cue is None or (isinstance(cue, Cue) and cue.prompt is not None):
            if not self._decoded:
                return None
            if isinstance(decoded := self._decoded[0], Fault):
                return decoded
            assert cue is not None
            if decoded.ending and not cue.is_whole:
                return None  # A limit has ended it early, and the rest of its text is still due.
            self._settle(cue, decoded)
            return partial(self._playout.write, cue, decoded)
        self._cues.popleft()
        self._dispatcher.wake()
        if isinstance(cue, Mark):
            self._finished = cue is Mark.END
            return self._playout.finish if self._finished else self._playout.flush
        return partial(self._playout.end_segment, cue) if isinstance(cue, Cue) else cue

    def _settle(self, cue: Cue, decoded: Decoded) -> None:
        self._decoded.popleft()
        self._account.note_decoded(decoded)
        self._dispatcher.wake()
        if decoded.ending:
            self._cues.popleft()
            if decoded.ending.recorded and cue.settings.voice == self._settings.voice:
                self.recorded.append(decoded.ending.recorded)
        self._dispatcher.give_credit(len(decoded.samples), cue.settings.demand)

    def _play_out(self, work: Callable[[], None]) -> None:
        # Plain samples in the engine's own chunks take microseconds, less than a hop to a thread.
        if self._settings.format.compressed or self._settings.chunk_frames:
            self._playing_out = self.loop.run_in_executor(self._shared.audio_threads, work)
        else:
            work()

    def _close(self, outcome: str, error: str | None = None) -> None:
        if self._closed:
            return
        self._closed = True
        del self._shared.utterances[self._opening.utterance]
        self._dispatcher.close()
        self._lease.close()
        self.place.release()
        self._may_read.set()
        self._account.close(outcome, error, self._feeder.seconds)
