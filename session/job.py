"""One utterance as the engine's thread sees it."""

import contextvars
import math
import secrets
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..errors import LegatoError
from ..models.base import Narrator
from .channel import Channel, Mark
from .costs import Costs
from .events import Audio, Done, Event
from .faults import report
from .part import Part, Recording, Unspoken
from .playout import Playout
from .scheduler import Lane
from .script import Script
from .settings import Settings
from .stats import Stats
from .text.pronunciations import Pronunciations
from .text.segmenter import SegmentText

# Look-ahead: the segment that plays and the next, begun with under this many seconds undecoded.
_MAX_PARTS = 2
_BEGIN_WITHIN = 8.0
# An ordinary segment is then finished, since a paused one keeps its place in the model's cache.
_PAUSE_AT = 30.0
_MAX_QUEUED = 16


@dataclass(slots=True)
class Timings:
    """Seconds by stage. A batch counts in full for each stream in it."""

    queue: float = 0.0
    frontend: float = 0.0
    generate: float = 0.0
    decode: float = 0.0
    first_audio: float = 0.0


class Job(Lane):
    """Keeps an utterance's segments in order, and its lane true to them.

    Making one is cheap enough for an event loop. After that it belongs to the engine.
    """

    def __init__(
        self,
        settings: Settings,
        costs: Costs,
        stats: Stats,
        pronunciations: Pronunciations | None,
        *,
        record: bool,
    ) -> None:
        self._rate = settings.model.description.sample_rate
        super().__init__(costs, settings.model.decoder.max_read / self._rate)
        self.settings = settings
        self.channel = Channel(settings.format.sample_rate)
        self.timings = Timings()
        self.recorded: list[Recording] | None = [] if record else None
        # The part whose take is unfinished.
        self.generating: Part | None = None
        # There is work to do, or there would be if the reader took what is waiting.
        self.has_work = False
        self.stalled_at: float | None = None
        self.over = False
        # The caller's, so that a fault is logged with their request's id.
        self._context = contextvars.copy_context()
        self._stats = stats
        self._prompter = settings.model.description.prompter(settings.source, settings.options)
        self._pronunciations = pronunciations
        self._speaker: Narrator[str] | None = None
        self._queue: deque[Part | Unspoken | Mark | LegatoError] = deque()
        self._parts: deque[Part] = deque()
        self._failing = False
        self._truncated = False
        self._spoken_chars = 0
        self._spoken_seconds = 0.0

    @cached_property
    def _script(self) -> Script:
        return Script(self.channel, self.settings, self._pronunciations)

    @cached_property
    def _playout(self) -> Playout:
        return Playout(self.settings, self._emit)

    @property
    def due_at(self) -> float | None:
        """When ``refresh`` next has something to do, if nothing else happens."""
        if self.generating or self._failing or not self._has_room():
            return None
        return self._script.due_at

    @property
    def decoding(self) -> Part:
        return self._parts[0]

    def seconds_left(self, chars: int) -> float:
        """Estimate the audio still to make for a text this long. Any thread may ask."""
        if not self._spoken_chars:
            return math.inf
        return max(chars - self._spoken_chars, 0) * self._spoken_seconds / self._spoken_chars

    def interrupt(self) -> None:
        """Cut short a read whose reader has gone. Any thread may."""
        with suppress(IndexError):
            self.decoding.stream.abandon()

    def refresh(self, now: float) -> None:
        """Do the bookkeeping that needs no device, and bring the lane up to date."""
        was_active = self.has_work and self.stalled_at is None
        if self.generating is None and not self._failing:
            self._script.advance(now)
            self.timings.frontend += time.monotonic() - now
            self._settle()
            upcoming = self._script.upcoming
            while upcoming and isinstance(mark := upcoming[0], Mark) and self._has_room():
                upcoming.popleft()
                self._queue.append(mark)
                self._settle()
        else:
            self._settle()
        self._describe(now)
        if self.has_work and self.stalled_at is None and not was_active:
            self.resume(now)

    def begin(self, now: float) -> None:
        """Run the front end on the next piece."""
        piece = self._script.upcoming.popleft()
        assert isinstance(piece, SegmentText)
        reading = self._script.read(piece)
        prompt = self._prompter.prompt(reading.spoken) if reading.spoken else None
        if prompt is None:
            self._queue.append(Unspoken(piece, reading))
            return
        settings = self.settings
        if self._speaker is None:
            self.timings.queue = max(now - self._script.released_at, 0.0)
            seed = secrets.randbits(63) if settings.options.seed is None else settings.options.seed
            self._speaker = settings.model.open(settings.source, settings.options, seed)
        decoder = settings.model.decoder
        stream = decoder.stream(settings.decoder, speaker=settings.speaker)
        generation = self._speaker.begin(prompt)
        kept: list[Tensor] | None = None if self.recorded is None else []
        part = Part(piece, reading, generation, decoder, stream, now, kept)
        self.generating = part
        self._parts.append(part)
        self._queue.append(part)

    def collect(self, now: float) -> None:
        """Take what a step has made."""
        part = self.generating
        assert part is not None
        if part.generation.error:
            raise part.generation.error
        frames = part.collect()
        # Takes begun ahead of need give way to others, so their wait says little.
        if frames and frames == part.frames and not self.playing:
            self.costs.note_lead(max(now - part.begun_at, 0.0))
        if part.generated:
            self.generating = None

    def sit_out(self, seconds: float) -> None:
        """A wait for a place is no part of the lead, or listeners would crowd newcomers out."""
        if self.generating:
            self.generating.begun_at += seconds

    def samples_in(self, seconds: float) -> int:
        return max(round(seconds * self._rate), 1)

    def deliver(self, samples: Tensor) -> None:
        """Pass on what was read from ``decoding``."""
        part = self.decoding
        part.decoded += samples.shape[0]
        last = part.drained
        shaped = part.generation.shape(samples, last=last).numpy()
        self._playout.write(part.piece, part.reading, part.generation.word_frames, shaped)
        if last:
            self._playout.end_piece(part.piece, part.reading)
            self._spoken_chars += len(part.piece.text)
            self._spoken_seconds += part.decoded / self._rate
            self._truncated |= part.generation.truncated
            if self.recorded is not None and (made := part.recording(self.settings.speaker)):
                self.recorded.append(made)
            self._parts.popleft()
            self._queue.popleft()

    def fail_in_turn(self, error: Exception, stage: str) -> None:
        """Give up generating. The segments before the one at fault are still spoken."""
        self._failing = True
        if part := self.generating:
            self.generating = None
            self._parts.pop()
            self._queue.pop()
            with suppress(Exception):  # the first fault is the one to report
                part.generation.close()
        self._queue.append(self._context.run(report, error, stage))

    def fail(self, error: Exception, stage: str) -> None:
        self.end_with(self._context.run(report, error, stage))

    def end_with(self, error: LegatoError) -> None:
        if not self.over:
            self.over = True
            self._stats.failed += 1
            self.channel.put(error)

    def close(self) -> None:
        """Free what the model and the decoder hold."""
        part, self.generating = self.generating, None
        speaker, self._speaker = self._speaker, None
        self._parts.clear()
        self._queue.clear()
        self.has_work = False
        # The playout refers back to this job, which would otherwise wait for the collector.
        vars(self).pop("_playout", None)
        try:
            if part:
                part.generation.close()
        finally:
            if speaker:
                speaker.close()

    def _has_room(self) -> bool:
        return len(self._parts) < _MAX_PARTS and len(self._queue) < _MAX_QUEUED

    def _settle(self) -> None:
        """Answer everything at the front of the queue that needs no decoding."""
        while self._queue and not self.channel.full:
            match self._queue[0]:
                case Part() as part:
                    if not part.drained:
                        return
                    self.deliver(torch.empty(0))
                    continue
                case LegatoError() as error:
                    self.end_with(error)
                case Mark.FLUSH:
                    self._playout.flush()
                case Mark.END:
                    self._finish()
                case Unspoken(piece, reading):
                    self._playout.end_piece(piece, reading)
            self._queue.popleft()

    def _describe(self, now: float) -> None:
        parts, part = self._parts, self.generating
        ready = parts[0].ready / self._rate if parts else 0.0
        self.undecoded = ready + (parts[1].ready / self._rate if len(parts) > 1 else 0.0)
        upcoming = self._script.upcoming
        can_begin = bool(upcoming) and isinstance(upcoming[0], SegmentText) and self._has_room()
        can_begin &= not self._failing
        can_begin &= self.undecoded < _BEGIN_WITHIN
        self.wants_step = self.undecoded < _PAUSE_AT if part else can_begin
        self.starting = part is None or not part.frames
        self.growing = self.wants_step and part is not None and part is parts[0]
        if self.settings.chunk_frames:
            self.fixed = min(self._playout.missing / self._rate, self.max_read)
        self.has_work = bool(self._queue or upcoming or self.channel.has_text)
        # The reader may have made room since ``_settle`` stopped, with a mark still to answer.
        if self.channel.full or (parts and parts[0] is not self._queue[0]):
            self.ready, self.stalled_at = 0.0, self.stalled_at or now
        else:
            self.ready, self.stalled_at = ready, None

    def _emit(self, event: Event) -> None:
        if isinstance(event, Audio) and event.samples:
            now = time.monotonic()
            seconds = event.samples / self.settings.format.sample_rate
            self._stats.audio_seconds += seconds
            self._stats.underruns += self.play(seconds, now)
            if not self.timings.first_audio:
                self.timings.first_audio = now - (self.channel.first_text_at or now)
                self._stats.observe("first_audio", self.timings.first_audio)
        self.channel.put(event)

    def _finish(self) -> None:
        self._playout.finish()
        stages = asdict(self.timings)
        if self._playout.samples:
            for stage in ("queue", "frontend", "generate", "decode"):
                self._stats.observe(stage, stages[stage])
        self.over = True
        self._stats.completed += 1
        self._stats.truncated += self._truncated
        timings = {stage: round(seconds * 1000, 3) for stage, seconds in stages.items()}
        self.channel.put(Done(self._playout.samples, self._truncated, timings))
