"""One utterance as its caller sees it."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Self

import anyio
from numpy.typing import NDArray

from ...errors import BadMessageError, OverloadedError
from ..events import Audio, Event
from ..faults import fault_of, report
from ..link import Link
from ..messages import Close, Credit, Decoded, Expect, Fault, Message, Open, Speak, Voicing
from ..scheduling.tunables import ABANDONED, CREDIT, TEXT_WAIT
from .account import Account
from .admission import Admission
from .callers import Caller
from .feeder import Feeder
from .joiner import speech_seconds
from .leases import Lease
from .line import POLL_SECONDS
from .playout import Playout
from .script import Cue, Script
from .settings import Settings
from .styling import Stylist
from .unspoken import MAX_TEXT, Mark

# Segments and marks that may be prepared ahead of the reader.
_LOOK_AHEAD = 4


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
        self.caller = caller
        self.loop = asyncio.get_running_loop()
        # The frames of each segment so far in its own voice, if it was opened with ``record``.
        self.recorded: list[NDArray[Any]] = []
        self._opening = opening
        self._settings = settings
        self._shared = shared
        self._lease = lease
        self._account = account
        self._has_track = self._ended = self._closed = False

        # Text becomes cues. Each waits here, in order, for its samples.
        script, stylist = (
            Script(settings, lease.catalog.pronunciations(settings)),
            Stylist(settings, lease.resolve),
        )
        self._feeder = Feeder(script, stylist, shared.text_threads)
        self._feeding: asyncio.Task[None] | None = None
        self._cues: deque[Cue | Mark | Fault] = deque()
        self._may_feed = asyncio.Event()
        self._expecting: asyncio.Task[None] | None = None
        # What the engine was last told, and the seconds of breaks that it has not been told of.
        self._spoken_with = settings
        self._silence = 0.0

        # Samples become events, only as fast as those are read.
        self._decoded: deque[Decoded | Fault] = deque()
        self._events: deque[Event] = deque()
        self._playout = Playout(settings, self._events.append)
        self._playing_out: asyncio.Future[None] | None = None
        self._may_read = asyncio.Event()
        self._unreturned = 0
        self._heard = self._finished = False
        # When the listener runs out of audio.
        self.dry_at = self._active_at = time.perf_counter()

        # Segments and credit go to the engine only while it holds a place.
        self._seeking_place = asyncio.Lock()
        self._crediting: asyncio.Task[None] | None = None
        # Whether it has had audio since it got its place, and whether it lost one in mid-speech.
        self._started = self._interrupted = False

    @property
    def room(self) -> int:
        """How many characters ``push`` would take now."""
        return MAX_TEXT - self._feeder.unspoken.chars

    @property
    def is_starting(self) -> bool:
        """Whether it has text to speak and has had no audio since it was last admitted."""
        return not self._started and self.is_owed_audio

    @property
    def is_owed_audio(self) -> bool:
        """Whether its reader waits for the server, and not the other way round."""
        return not (self._decoded or self._events) and self._has_more_to_say

    def is_listening(self, now: float) -> bool:
        """Whether anybody could be hearing this, or waiting to."""
        return self.is_owed_audio or now < max(self.dry_at, self._active_at + ABANDONED)

    def lose_place(self) -> None:
        """Admission has taken it away."""
        self._started = False
        self._interrupted = self._has_more_to_say or time.perf_counter() < self.dry_at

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
            self._hand_out(count / self._settings.model.sample_rate)
            if not self._started:
                self._heard = self._started = True
                self._shared.admission.started(self)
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
        self._active_at = time.perf_counter()
        if isinstance(event, Audio):
            self._account.note_audio(event)
        return event

    @property
    def _has_more_to_say(self) -> bool:
        return bool(self._cues) or self._feeder.has_work or self._seeking_place.locked()

    @property
    def _is_held(self) -> bool:
        """Whether the engine would hold its next chunk back, for the segments that follow."""
        capacity = self._shared.admission.capacities[self._spoken_with.model.number]
        return capacity.holds and time.perf_counter() >= self.dry_at

    def _add(self, item: str | Mark) -> None:
        if self._closed:
            return
        if self._ended:
            raise BadMessageError("this utterance has ended; start another for more text")
        self._feeder.add(item)
        self._active_at = time.perf_counter()
        self._feeding = self._feeding or self.loop.create_task(self._feed())

    async def _feed(self) -> None:
        cue: Cue | Mark | Fault | None = None
        while cue is not Mark.END and not isinstance(cue, Fault):
            # Work on later segments would only delay the first audio, unless that waits for them.
            while len(self._cues) >= (_LOOK_AHEAD if self._heard or self._is_held else 1):
                self._may_feed.clear()
                await self._may_feed.wait()
            try:
                cue = await self._feeder.next(lambda: self.dry_at)
                if isinstance(cue, Cue) and cue.prompt is not None:
                    await self._hold_place(cue.settings)
            except OverloadedError as error:
                cue = Fault(error)
            except Exception as error:
                cue = fault_of(error, "reading the text")
            if isinstance(cue, Cue):
                if cue.prompt is not None:
                    self._speak(cue)
                if cue.silence:
                    self._silence += cue.silence
                    self._hand_out(cue.silence)
            self._cues.append(cue)
            self._may_read.set()

    async def _hold_place(self, settings: Settings, *, patiently: bool = False) -> None:
        """Be admitted again, if it has lost its place or needs one for a dearer model.

        Speech that was interrupted waits for as long as it takes. Other speech is refused, once
        the listener has run out of audio.
        """
        admission, model = self._shared.admission, settings.model.number
        if admission.covers(self, model):
            return
        async with self._seeking_place:
            while not admission.covers(self, model):
                if not self._cues:
                    admission.give_up_place(self)  # It has no more use for a cheaper one.
                try:
                    await admission.admit(self, model, under_way=True)
                except OverloadedError:
                    may_wait = patiently or self._interrupted or time.perf_counter() < self.dry_at
                    if admission.closed or not may_wait:
                        raise
                    await asyncio.sleep(POLL_SECONDS)
            self._interrupted = False

    def _hand_out(self, seconds: float) -> None:
        self.dry_at = max(self.dry_at, time.perf_counter()) + seconds

    def _speak(self, cue: Cue) -> None:
        settings, voicing = cue.settings, None
        if settings is not self._spoken_with:
            model = settings.model.number
            self._spoken_with, voicing = settings, Voicing(model, settings.source, settings.options)
        # A break is played at once, so some of it may be over by the time the next words come.
        unplayed = min(self._silence, max(self.dry_at - time.perf_counter(), 0.0))
        self._silence = 0.0
        number, length = self._opening.utterance, speech_seconds(cue.reading, settings)
        messages: list[Message] = []
        if not self._has_track:
            head_start = self._shared.admission.head_start(self.caller)
            messages.append(self._opening._replace(head_start=head_start))
        messages.append(Speak(number, cue.prompt, length, cue.pause + unplayed, voicing))
        if self._is_held and not self._expecting:
            messages.append(Expect(number, more=True))
            self._expecting = self.loop.create_task(self._expect_more())
        self._shared.link.send(messages)
        self._has_track = True

    async def _expect_more(self) -> None:
        """Tell the engine when it has all the segments that are worth waiting for."""
        feeder = self._feeder
        with anyio.move_on_after(TEXT_WAIT):
            while len(self._cues) < _LOOK_AHEAD and (  # noqa: ASYNC110
                feeder.has_work or (feeder.is_in_sentence and not self._settings.eager)
            ):
                await asyncio.sleep(POLL_SECONDS)
        self._shared.link.send([Expect(self._opening.utterance, more=False)])
        self._expecting = None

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
        cue = self._cues[0] if self._cues else None
        if cue is None or (isinstance(cue, Cue) and cue.prompt is not None):
            if not self._decoded:
                return None
            if isinstance(decoded := self._decoded.popleft(), Fault):
                return decoded
            assert cue is not None
            self._settle(cue, decoded)
            return partial(self._playout.write, cue, decoded)
        self._cues.popleft()
        self._may_feed.set()
        if isinstance(cue, Mark):
            self._finished = cue is Mark.END
            return self._playout.finish if self._finished else self._playout.flush
        return partial(self._playout.end_segment, cue) if isinstance(cue, Cue) else cue

    def _settle(self, cue: Cue, decoded: Decoded) -> None:
        self._account.note_decoded(decoded)
        self._may_feed.set()
        if decoded.ending:
            self._cues.popleft()
            if decoded.ending.frames is not None and cue.settings.voice == self._settings.voice:
                self.recorded.append(decoded.ending.frames)
        # Returned in lumps, which spares the engine most of the messages.
        self._unreturned += len(decoded.samples)
        if self._unreturned < CREDIT / 2 * self._settings.model.sample_rate or self._crediting:
            return
        if self._shared.admission.covers(self, cue.settings.model.number):
            self._return_credit()
        else:
            self._crediting = self.loop.create_task(self._resume(cue.settings))

    async def _resume(self, settings: Settings) -> None:
        with suppress(OverloadedError):  # The engine has gone, which the reader is told.
            await self._hold_place(settings, patiently=True)
            self._return_credit()
        self._crediting = None

    def _return_credit(self) -> None:
        self._shared.link.send([Credit(self._opening.utterance, self._unreturned)])
        self._unreturned = 0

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
        for task in filter(None, (self._feeding, self._crediting, self._expecting)):
            task.cancel()
        # They refer back to this, which would wait for the collector.
        self._feeding = self._crediting = self._expecting = None
        del self._shared.utterances[self._opening.utterance]
        if self._has_track:
            self._shared.link.send([Close(self._opening.utterance)])
        self._lease.close()
        self._shared.admission.release(self)
        self._may_read.set()
        self._account.close(outcome, error, self._feeder.seconds)
