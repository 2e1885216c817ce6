"""Turns decoded samples into an utterance's events: pauses, times, chunks and encoding."""

from collections.abc import Callable, Sequence

import numpy as np

from ...codecs.audio.pcm import Samples, amplify
from ...codecs.audio.writer import AudioWriter, Chunk
from ..events import Audio, Event, Flushed, Segment, Word, Words
from ..messages import Decoded
from ..text.reading import Reading
from .script import Cue
from .settings import Settings


class Playout:
    """Times count the model's samples, so they are the same at every output rate."""

    def __init__(self, settings: Settings, emit: Callable[[Event], None]) -> None:
        model = settings.model
        self._emit = emit
        self._writer = AudioWriter(model.sample_rate, settings.format)
        self._rate = model.sample_rate
        self._hop = model.hop
        self._pause = round(settings.pause * model.sample_rate)
        self._volume = settings.volume
        self._chunk = (settings.chunk_frames or 0) * self._hop
        self._held: list[Samples] = []
        self._held_samples = 0
        self._position = 0
        self._owes_pause = False
        self._announced = False
        self.samples = 0

    def write(self, cue: Cue, decoded: Decoded) -> None:
        """Take the next samples of a segment."""
        if len(decoded.samples):
            if not self._announced:
                self._begin_segment(cue, decoded.word_frames)
            self._add(amplify(decoded.samples, self._volume))
        if decoded.ending:
            self.end_segment(cue)

    def end_segment(self, cue: Cue) -> None:
        if not self._announced:
            self._announce(cue)
        self._release()
        self._announced = False
        self._owes_pause |= cue.segment.ends_sentence and self._position > 0

    def flush(self) -> None:
        self._send(self._writer.flush())
        if self._writer.format.compressed:
            # The encoder has padded its last block with silence, which later times must count.
            self._position = round(self.samples * self._rate / self._writer.format.sample_rate)
        self._emit(Flushed())

    def finish(self) -> None:
        self._send(self._writer.finish())

    def _begin_segment(self, cue: Cue, word_frames: Sequence[tuple[int, int]] | None) -> None:
        # Put off until now, so that no pause is left hanging after the last audio.
        if self._owes_pause:
            self._owes_pause = False
            self._add(np.zeros(self._pause, np.float32))
            self._release()
        self._announce(cue)
        if word_frames and (words := self._words(cue.reading, word_frames)):
            self._emit(Words(words))

    def _announce(self, cue: Cue) -> None:
        self._announced = True
        self._emit(Segment(cue.segment.text, cue.reading.spoken, self._position / self._rate))

    def _words(self, reading: Reading, frames: Sequence[tuple[int, int]]) -> tuple[Word, ...]:
        def seconds(frame: int) -> float:
            return (self._position + frame * self._hop) / self._rate

        return tuple(
            Word(word.text, seconds(frames[word.first][0]), seconds(frames[word.stop - 1][1]))
            for word in reading.words
            if word.first < word.stop
        )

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
            self._emit(Audio(chunk.data, chunk.samples))
