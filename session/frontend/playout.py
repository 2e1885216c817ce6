"""Turns decoded samples into an utterance's events: pauses, times, chunks and encoding."""

from collections.abc import Callable, Sequence

import numpy as np

from ...codecs.audio.pcm import Samples, amplify
from ...codecs.audio.resampler import Resampler
from ...codecs.audio.writer import AudioWriter, Chunk
from ..events import Audio, Bookmark, Event, Flushed, Segment, Word
from ..messages import Decoded
from .estimates import PauseFinder, WordClock
from .packets import Packetizer
from .script import Cue
from .settings import Settings
from .word_times import WrittenWords, timed

# A break is made so many seconds at a time, as it is read.
_SILENCE_PIECE = 0.5


class Playout:
    """Times count the model's samples, so they are the same at every output rate."""

    def __init__(self, settings: Settings, emit: Callable[[Event], None]) -> None:
        model = settings.model
        self._emit = emit
        self._writer = AudioWriter(model.sample_rate, settings.format)
        self._packetizer = (
            Packetizer(settings.format, settings.frame_ms) if settings.frame_ms else None
        )
        self._clock = WordClock() if settings.estimate_words else None
        self._rate = model.sample_rate
        self._chunk = (settings.chunk_frames or 0) * model.hop
        self._held: list[Samples] = []
        self._held_samples = 0
        self._position = 0
        self._pause = self._silence = 0
        self._paused = self._announced = False
        # Where the segment's audio began, and that of it which came before its text was whole.
        self._start: int | None = None
        self._unclocked: list[Samples] = []
        # Of the segment under way: for a voice of another rate, and marks whose time is its end.
        self._resampler: Resampler | None = None
        self._untimed: list[str] = []
        self._words: WrittenWords | None = None
        self._pauses: PauseFinder | None = None
        self.samples = 0

    @property
    def owes_silence(self) -> bool:
        """Whether ``keep_silent`` must be called before anything else."""
        return self._silence > 0

    def write(self, cue: Cue, decoded: Decoded) -> None:
        """Take the next samples of a segment. It is told of as soon as its text is whole."""
        if len(decoded.samples) and self._start is None:
            self._begin_audio(cue)
        if self._start is not None and cue.is_whole and not self._announced:
            self._announce(cue, self._start)
            self._pause = 0
            self._time(cue, self._start, decoded.word_frames or ())
        if len(decoded.samples):
            samples = amplify(decoded.samples, cue.settings.volume)
            samples = self._resampler.push(samples) if self._resampler else samples
            self._add(samples)
            self._estimate(samples)
        elif not decoded.ending:
            self._keep_pause(cue)
        if decoded.ending:
            self.end_segment(cue)

    def end_segment(self, cue: Cue) -> None:
        if not self._announced:
            self._announce(cue, self._position)
        if self._resampler:
            self._add(self._resampler.drain())
        self._release()
        if self._clock:
            self._tell(self._clock.rest(self._position / self._rate), estimated=True)
        for name in self._untimed:
            self._emit(Bookmark(name, self._position / self._rate))
        self._paused = self._announced = False
        self._start, self._resampler, self._untimed, self._unclocked = None, None, [], []
        self._silence = round(cue.silence * self._rate)

    def keep_silent(self) -> None:
        """Give the next piece of a break."""
        count = min(self._silence, round(_SILENCE_PIECE * self._rate))
        self._silence -= count
        self._add(np.zeros(count, np.float32))
        if not self._silence:
            self._release()

    def flush(self) -> None:
        self._send(self._writer.flush())
        if self._writer.format.compressed:
            # The encoder has padded its last block with silence, which later times must count.
            self._position = round(self.samples * self._rate / self._writer.format.sample_rate)
        self._emit(Flushed())

    def finish(self) -> None:
        self._send(self._writer.finish())
        if self._packetizer:
            self._send(self._packetizer.padding())

    def _keep_pause(self, cue: Cue) -> None:
        """It is put off until audio is sure to follow, so that none is left hanging at the end."""
        pause = max(self._pause, round(cue.pause * self._rate))
        if self._position and pause and not self._paused:
            self._add(np.zeros(pause, np.float32))
            self._release()
        self._paused = True

    def _begin_audio(self, cue: Cue) -> None:
        self._keep_pause(cue)
        self._start = self._position
        if (rate := cue.settings.model.sample_rate) != self._rate:
            self._resampler = Resampler(rate, self._rate)

    def _announce(self, cue: Cue, start: int) -> None:
        self._announced = True
        self._emit(Segment(cue.text, cue.reading.spoken, start / self._rate))
        for ignored in cue.ignored:
            self._emit(ignored)
        # These two stand if the segment turns out to have no audio.
        self._pause = max(self._pause, round(cue.pause * self._rate))
        self._untimed = [name for name, _ in cue.reading.marks]

    def _time(self, cue: Cue, start: int, frames: Sequence[tuple[int, ...]]) -> None:
        """Give the times of the words and marks that are known."""
        model, reading = cue.settings.model, cue.reading
        hop = model.hop * self._rate / model.sample_rate

        def seconds(frame: int) -> float:
            return (start + frame * hop) / self._rate

        self._words = WrittenWords(reading)
        if frames:
            self._tell(timed(reading.spoken, cue.phonemes, frames, seconds), estimated=False)
        elif self._clock:
            self._clock.begin(reading.spoken, seconds(0), cue.settings.options.speed)
            self._pauses = PauseFinder(self._rate, seconds(0))
        self._untimed = []
        for name, word in reading.marks:
            if word < len(frames) or not word:
                self._emit(Bookmark(name, seconds(frames[word][0] if frames else 0)))
            else:
                self._untimed.append(name)

    def _estimate(self, samples: Samples) -> None:
        if self._clock and not self._announced:
            self._unclocked.append(samples)
        elif self._clock and self._pauses:
            samples, self._unclocked = np.concatenate([*self._unclocked, samples]), []
            self._tell(self._clock.hear(samples, self._pauses), estimated=True)

    def _tell(self, said: Sequence[Word], *, estimated: bool) -> None:
        if said and self._words and (words := self._words.add(said, estimated=estimated)):
            self._emit(words)

    def _add(self, samples: Samples) -> None:
        self._position += len(samples)
        while self._chunk and len(samples) >= (missing := self._chunk - self._held_samples):
            self._held.append(samples[:missing])
            self._release()
            samples = samples[missing:]
        if not self._chunk:
            self._send(self._writer.write(samples))
        elif len(samples):
            self._held.append(samples)
            self._held_samples += len(samples)

    def _release(self) -> None:
        if self._held:
            self._send(self._writer.write(np.concatenate(self._held)))
            self._held, self._held_samples = [], 0

    def _send(self, chunk: Chunk) -> None:
        if chunk.data:
            self.samples += chunk.samples
            if self._packetizer:
                for packet in self._packetizer.cut(chunk.data):
                    self._emit(packet)
            else:
                self._emit(Audio(chunk.data, chunk.samples))
