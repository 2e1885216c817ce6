"""All that one utterance tells the engine. Segments and credit go only while it holds a place."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import anyio

from ...errors import OverloadedError
from ..faults import fault_of
from ..link import Link
from ..messages import Close, Credit, Expect, Extend, Fault, Message, Open, Speak, Voicing
from ..scheduling.tunables import CREDIT, TEXT_WAIT
from .feeder import Feeder
from .line import POLL_SECONDS
from .place import Place
from .script import Cue
from .settings import Demand, Settings
from .unspoken import Mark

# Segments and marks that may be prepared ahead of the reader.
LOOK_AHEAD = 4


class Dispatcher:
    """It adds each cue to ``cues``, where that waits for its samples, and then calls ``on_cue``."""

    def __init__(
        self,
        opening: Open,
        settings: Settings,
        link: Link,
        place: Place,
        feeder: Feeder,
        cues: deque[Cue | Mark | Fault],
        on_cue: Callable[[], None],
    ) -> None:
        # A segment that the engine has begun, though its text is still arriving. It follows the
        # cues, and is not one of them yet: it waits for the caller, and not for the server.
        self.unfinished: Cue | None = None
        self._opening, self._settings, self._link = opening, settings, link
        self._place, self._feeder, self._cues, self._on_cue = place, feeder, cues, on_cue
        self._may_feed = asyncio.Event()
        self._feeding: asyncio.Task[None] | None = None
        self._expecting: asyncio.Task[None] | None = None
        self._crediting: asyncio.Task[None] | None = None
        self._has_track = False
        # What the engine was last told, and the seconds of breaks that it has not been told of.
        self._spoken_with = settings
        self._silence = 0.0
        self._unreturned = 0

    def add(self, item: str | Mark) -> None:
        self._feeder.add(item)
        self._feeding = self._feeding or asyncio.create_task(self._feed())

    def wake(self) -> None:
        """The reader has moved on, so there may be room for another cue."""
        self._may_feed.set()

    def give_credit(self, samples: int, demand: Demand) -> None:
        """So many have been read. They go back in lumps, which spares the engine most messages."""
        self._unreturned += samples
        if self._unreturned < CREDIT / 2 * self._settings.model.sample_rate or self._crediting:
            return
        if self._place.covers(demand):
            self._return_credit()
        else:
            self._crediting = asyncio.create_task(self._resume(demand))

    def close(self) -> None:
        for task in filter(None, (self._feeding, self._crediting, self._expecting)):
            task.cancel()
        # They refer back to this, which would wait for the collector.
        self._feeding = self._crediting = self._expecting = None
        if self._has_track:
            self._link.send([Close(self._opening.utterance)])

    @property
    def _is_held_back(self) -> bool:
        return self._place.is_held_back(self._spoken_with.model.number)

    async def _feed(self) -> None:
        cue: Cue | Mark | Fault | None = None
        place = self._place
        while cue is not Mark.END and not isinstance(cue, Fault):
            # Work on later segments would only delay the first audio, unless that waits for them.
            while len(self._cues) >= (
                LOOK_AHEAD if place.has_had_audio or self._is_held_back else 1
            ):
                self._may_feed.clear()
                await self._may_feed.wait()
            try:
                cue = await self._feeder.next(lambda: place.dry_at)
                if isinstance(cue, Cue) and cue.prompt is not None:
                    await place.hold(cue.settings.demand, patiently=bool(self.unfinished))
            except OverloadedError as error:
                cue = Fault(error)
            except Exception as error:
                cue = fault_of(error, "reading the text")
            if isinstance(cue, Cue):
                self._send(cue)
                self.unfinished = None if cue.is_whole else cue
            if cue is not self.unfinished:
                self._cues.append(cue)
                self._on_cue()

    def _send(self, cue: Cue) -> None:
        if cue.prompt is not None:
            number = self._opening.utterance
            messages: list[Message] = (
                [Extend(number, cue.prompt, cue.length)] if self.unfinished else self._begin(cue)
            )
            if cue.is_whole and self._is_held_back and not self._expecting:
                messages.append(Expect(number, more=True))
                self._expecting = asyncio.create_task(self._expect_more())
            self._link.send(messages)
        if cue.silence:
            self._silence += cue.silence
            self._place.hand_out(cue.silence)

    def _begin(self, cue: Cue) -> list[Message]:
        settings, voicing = cue.settings, None
        if settings is not self._spoken_with:
            model = settings.model.number
            self._spoken_with, voicing = settings, Voicing(model, settings.source, settings.options)
        # A break is played at once, so some of it may be over by the time the next words come.
        unplayed = min(self._silence, max(self._place.dry_at - time.perf_counter(), 0.0))
        self._silence = 0.0
        pause, haste = cue.pause + unplayed, settings.demand.haste
        speak = Speak(self._opening.utterance, cue.prompt, cue.length, pause, haste, voicing)
        if self._has_track:
            return [speak]
        self._has_track = True
        return [self._opening._replace(head_start=self._place.head_start), speak]

    async def _expect_more(self) -> None:
        """Tell the engine when it has all the segments that are worth waiting for."""
        feeder = self._feeder
        with anyio.move_on_after(TEXT_WAIT):
            while len(self._cues) < LOOK_AHEAD and (  # noqa: ASYNC110
                feeder.has_work or (feeder.is_in_sentence and not self._settings.eager)
            ):
                await asyncio.sleep(POLL_SECONDS)
        self._link.send([Expect(self._opening.utterance, more=False)])
        self._expecting = None

    async def _resume(self, demand: Demand) -> None:
        with suppress(OverloadedError):  # The engine has gone, which the reader is told.
            await self._place.hold(demand, patiently=True)
            self._return_credit()
        self._crediting = None

    def _return_credit(self) -> None:
        self._link.send([Credit(self._opening.utterance, self._unreturned)])
        self._unreturned = 0
