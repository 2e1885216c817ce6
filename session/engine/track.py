"""One utterance as the engine sees it."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from ...codecs.decoder import Frames, Samples
from ...models.base import Cadence, Generation, Model, Narrator
from ...models.description import ModelOptions, Voice
from ..faults import fault_of
from ..messages import Decoded, Extend, Failed, Fault, Message, Open, Speak, Voicing
from ..scheduling.lane import Job, Lane
from ..scheduling.tunables import BEGIN_WITHIN, CREDIT, PAUSE_AT
from .segment import OpenSegment

# The one that is being heard, and the next.
_MOST_OPEN_SEGMENTS = 2


class Track(Lane):
    """Keeps an utterance's segments in order, and its lane true to them."""

    def __init__(
        self, opening: Open, models: Mapping[int, Model[Any, Any]], send: Callable[[Message], None]
    ) -> None:
        super().__init__(opening.model, opening.chunk, opening.head_start)
        self.rate = models[self.model].description.sample_rate
        self.credit = round(CREDIT * self.rate)
        # The segment whose generation is unfinished.
        self.generating: OpenSegment | None = None
        self.over = False
        self._opening = opening
        self._models = models
        self._voicing = Voicing(opening.model, opening.voice, opening.options)
        self._send = send
        # One for each voice of each model, with the options that it was opened with.
        self._narrators: dict[tuple[int, str], tuple[Narrator[Any], ModelOptions]] = {}
        self._waiting: deque[tuple[Speak, float]] = deque()
        self._segments: deque[OpenSegment] = deque()
        # Reported once the segments before the one at fault have been spoken.
        self._fault: Fault | None = None
        self._active = False
        self._held: list[Decoded] = []

    @property
    def decoding(self) -> OpenSegment:
        return self._segments[0]

    def add(self, speak: Speak, now: float) -> None:
        if not self._fault and not self.over:
            self._waiting.append((speak, now))
            self.jobs.append(Job(speak.length, speak.pause, speak.haste))

    def extend(self, more: Extend) -> None:
        """A limit or a fault may have ended the segment before its text did."""
        if self._fault or self.over or not self.jobs:
            return
        self.jobs[-1].length = more.length
        if self._waiting:
            speak, since = self._waiting[-1]
            self._waiting[-1] = speak._replace(prompt=more.prompt), since
            return
        try:
            self._narrator().extend(self._segments[-1].generation, more.prompt)
        except Exception as error:
            self.fail_in_order(error)

    def interrupt(self) -> None:
        """Cut short a decode whose listener has gone. Any thread may."""
        self.over = True
        with suppress(IndexError):
            self.decoding.stream.abandon()

    def refresh(self, now: float) -> None:
        """Do the bookkeeping that needs no device, and bring the lane up to date."""
        segments = self._segments
        while segments and segments[0].drained:
            self.deliver(np.empty(0, np.float32), now)
        generating = self.generating
        if self._fault and not segments:
            self._end_with(self._fault)
        voicing = self._waiting[0][0].voicing if self._waiting else None
        # A lane is of one model at a time, so another's segment waits until these are decoded.
        if voicing and not segments:
            self.model, self.rate = (
                voicing.model,
                self._models[voicing.model].description.sample_rate,
            )
        ready = segments[0].ready / self.rate if segments else 0.0
        is_whole = ready and self._models[self.model].cadence is Cadence.WHOLE
        self.owed = segments[0].owed / self.rate if is_whole else 0.0
        self.haste = self.jobs[0].haste if self.jobs else 1.0
        self.undecoded = ready / self.haste
        if len(segments) > 1:
            self.undecoded += segments[1].ready / self.rate / self.jobs[1].haste
        self.ready = ready if self.credit > 0 else 0.0
        self.begun = generating is not None
        awaits_text = bool(generating and generating.generation.awaits_text)
        if generating:
            generating.generation.lead = self.lead(now)
            self.awaited = None if generating.ready else self.jobs[len(segments) - 1]
            self.wants_step = self.undecoded < PAUSE_AT and not awaits_text
            if self._waiting and not voicing:
                generating.generation.foresee(self._waiting[0][0].prompt)
        else:
            may_begin = len(segments) < _MOST_OPEN_SEGMENTS and self.undecoded < BEGIN_WITHIN
            may_begin &= not (segments and segments[-1].generation.may_retry)
            same_model = not voicing or voicing.model == self.model
            self.wants_step = may_begin and same_model and bool(self._waiting)
        self.growing = self.wants_step and self.begun and generating is segments[0]
        has_work = self.undecoded if awaits_text else segments or self._waiting
        was_active, self._active = self._active, bool(has_work or self.held) and self.credit > 0
        if self._active and not was_active:
            self.resume(now)

    def begin(self, now: float) -> None:
        """Start generating the next segment. ``prime`` must follow before it is decoded."""
        speak, since = self._waiting.popleft()
        self.awaited = self.jobs[len(self._segments)]
        self._voicing = speak.voicing or self._voicing
        self._open(self._narrator().begin(speak.prompt), now - since, now)

    def prime(self) -> None:
        """Give the decoder what the segment that was just begun goes on from."""
        if (segment := self.generating) and segment.generation.primer is not None:
            segment.stream.prime(segment.generation.primer)

    def collect(self) -> None:
        """Take what a step has made."""
        segment = self.generating
        assert segment is not None
        if segment.generation.error:
            raise segment.generation.error
        segment.collect()
        if segment.generated:
            self.generating = None

    def deliver(self, decoded: Samples, now: float) -> None:
        """Send on what was decoded from ``decoding``, or hold it back."""
        segment, job = self.decoding, self.jobs[0]
        samples = segment.take(decoded)
        self.prepared = self.owed and self.owed - segment.owed / self.rate
        last = segment.drained
        word_frames = None if job.audio else segment.generation.word_frames
        # The pause before a segment can be heard while the segment is being decoded.
        pause = job.pause if len(samples) or (self.prepared and segment.owed) else 0.0
        job.pause -= pause
        job.audio += len(samples) / self.rate
        seconds = pause + len(samples) / self.rate
        if seconds and self.holds:
            self.held += seconds
        elif seconds:
            self.play(seconds, now)
        else:
            self.go_without(now)
        if last:
            self._segments.popleft()
            if again := segment.generation.retry():
                self._open(again, segment.queue_time, now)
                self.prime()
                last = False
            else:
                self.jobs.popleft()
        if seconds or last:
            late = self.late and seconds > 0
            ending = segment.ending(self._models[self.model].description) if last else None
            self._held.append(Decoded(self._opening.utterance, samples, word_frames, late, ending))
            if not self.held:
                self._send_held()

    def release(self, now: float) -> None:
        """Let the listener start on the chunks that were held back."""
        self.play(self.held, now)
        self.holds, self.held = False, 0.0
        self._send_held()

    def fail_in_order(self, error: Exception) -> None:
        """Give up generating. The segments before the one at fault are still spoken."""
        self._fault = fault_of(error, "generation")
        self._waiting.clear()
        if segment := self.generating:
            self.generating = None
            self._segments.pop()
            with suppress(Exception):  # the first fault is the one to report
                segment.generation.close()
        self.jobs, self.expects = deque(islice(self.jobs, len(self._segments))), False

    def fail(self, error: Exception) -> None:
        self._end_with(fault_of(error, "decoding"))

    def close(self) -> None:
        """Free what the model and the decoder hold."""
        segment, self.generating = self.generating, None
        narrators, self._narrators = self._narrators, {}
        self._segments.clear()
        self._held.clear()
        self._waiting.clear()
        try:
            if segment:
                segment.generation.close()
        finally:
            for narrator, _ in narrators.values():
                narrator.close()

    def _send_held(self) -> None:
        for decoded in self._held:
            self.credit -= len(decoded.samples)
            self._send(decoded)
        self._held.clear()

    def _open(self, generation: Generation, queue_time: float, now: float) -> None:
        voice, decoder = self._voicing.voice, self._models[self.model].decoder
        speaker = voice.speaker if isinstance(voice, Voice) else 0
        stream = decoder.stream(self._opening.decoder, speaker=speaker)
        generation.lead = self.lead(now)
        kept: list[Frames] | None = [] if self._opening.record else None
        self.generating = OpenSegment(generation, decoder, stream, kept, queue_time)
        self._segments.append(self.generating)

    def _narrator(self) -> Narrator[Any]:
        model, voice, options = self._voicing
        key = model, voice.id if isinstance(voice, Voice) else voice.key
        if key in self._narrators:
            narrator, opened_with = self._narrators[key]
            if narrator.holds_voice or opened_with == options:
                return narrator
            del self._narrators[key]
            narrator.close()
        narrator = self._models[model].open(voice, options, self._opening.seed)
        self._narrators[key] = narrator, options
        return narrator

    def _end_with(self, fault: Fault) -> None:
        if not self.over:
            self.over = True
            self._send_held()
            self._send(Failed(self._opening.utterance, fault))
