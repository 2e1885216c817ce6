"""One utterance's place in the engine, and what admission may know of its listener."""

import asyncio
import time
from collections.abc import Sequence, Sized

from ...errors import OverloadedError
from ..scheduling.tunables import ABANDONED
from .admission import Admission
from .callers import Caller
from .feeder import Feeder
from .line import POLL_SECONDS
from .settings import Demand


class Place:
    """It watches the utterance's queues: the ``cues`` that wait for audio, and what is ``unread``.

    Admission may take it away from any thread, and ``hold`` then waits for another.
    """

    def __init__(
        self,
        caller: Caller,
        admission: Admission,
        feeder: Feeder,
        cues: Sized,
        unread: Sequence[Sized],
    ) -> None:
        self.caller = caller
        self._admission = admission
        self._feeder, self._cues, self._unread = feeder, cues, unread
        self._seeking = asyncio.Lock()
        # When the listener runs out of audio.
        self.dry_at = self._active_at = time.perf_counter()
        self.has_had_audio = False
        # Whether it has had audio since it was admitted, and whether it was put out in mid-speech.
        self._started = self._interrupted = False

    @property
    def is_starting(self) -> bool:
        """Whether it has text to speak and has had no audio since it was last admitted."""
        return not self._started and self.is_owed_audio

    @property
    def is_owed_audio(self) -> bool:
        """Whether its reader waits for the server, and not the other way round."""
        return not any(self._unread) and self._has_more_to_say

    @property
    def head_start(self) -> float:
        return self._admission.head_start(self.caller)

    def is_listening(self, now: float) -> bool:
        """Whether anybody could be hearing this, or waiting to."""
        return self.is_owed_audio or now < max(self.dry_at, self._active_at + ABANDONED)

    def is_held_back(self, model: int) -> bool:
        """Whether the engine would hold its next chunk back, for the segments that follow."""
        return self._admission.capacities[model].holds and time.perf_counter() >= self.dry_at

    def covers(self, demand: Demand) -> bool:
        return self._admission.covers(self, demand)

    def note_activity(self) -> None:
        """The caller has sent or read something."""
        self._active_at = time.perf_counter()

    def note_audio(self, seconds: float) -> None:
        self.hand_out(seconds)
        if not self._started:
            self.has_had_audio = self._started = True
            self._admission.started(self)

    def hand_out(self, seconds: float) -> None:
        """The listener has so much more to hear, of speech or of silence."""
        self.dry_at = max(self.dry_at, time.perf_counter()) + seconds

    async def hold(self, demand: Demand, *, patiently: bool = False) -> None:
        """Be admitted again, if the place was lost or will not do for dearer speech.

        Speech that was interrupted waits for as long as it takes. Other speech is refused, once
        the listener has run out of audio.
        """
        admission = self._admission
        if self.covers(demand):
            return
        async with self._seeking:
            while not self.covers(demand):
                if not self._cues:
                    admission.give_up_place(self)  # It has no more use for a cheaper one.
                try:
                    await admission.admit(self, demand, under_way=True)
                except OverloadedError:
                    may_wait = patiently or self._interrupted or time.perf_counter() < self.dry_at
                    if admission.closed or not may_wait:
                        raise
                    await asyncio.sleep(POLL_SECONDS)
            self._interrupted = False

    def lose_place(self) -> None:
        """Admission has taken it away."""
        self._started = False
        self._interrupted = self._has_more_to_say or time.perf_counter() < self.dry_at

    def release(self) -> None:
        self._admission.release(self)

    @property
    def _has_more_to_say(self) -> bool:
        return bool(self._cues) or self._feeder.has_work or self._seeking.locked()
