"""Turns decoded samples into an utterance's events: pauses, times, chunks and encoding."""

from collections.abc import Callable, Sequence

import numpy as np

from ..codecs.audio.pcm import Samples
from ..codecs.audio.writer import AudioWriter, Chunk
from .events import Audio, Event, Flushed, Segment, Word, Words
from .settings import Settings
from .text.reading import Reading
from .text.segmenter import SegmentText


class Playout:
    """Times count the model's samples, so they are the same at every output rate."""

    def __init__(self, settings: Settings, emit: Callable[[Event], None]) -> None:
        model = settings.model
        self._emit = emit
        self._writer = AudioWriter(model.description.sample_rate, settings.format)
        self._rate = model.description.sample_rate
        self._hop = model.decoder.hop
        self._pause = round(model.description.pause * model.description.sample_rate)
        self._chunk = (settings.chunk_frames or 0) * self._hop
        self._held: list[Samples] = []
        self._held_samples = 0
        self._position = 0
        self._owes_pause = False
        self._announced = False
        self.samples = 0

    @property
    def missing(self) -> int:
        """Samples that would complete the next chunk, or 0 if the client has not fixed its size."""
        return self._chunk - self._held_samples

    def write(
        self,
        piece: SegmentText,
        reading: Reading,
        word_frames: Sequence[tuple[int, int]] | None,
        samples: Samples,
    ) -> None:
        """Take the next samples of a piece."""
        if not len(samples):
            return
        if not self._announced:
            # Put off until now, so that no pause is left hanging after the last audio.
            if self._owes_pause:
                self._owes_pause = False
                self._add(np.zeros(self._pause, np.float32))
                self._release()
            self._announce(piece, reading)
            if word_frames and (words := self._words(reading, word_frames)):
                self._emit(Words(words))
        self._add(samples)

    def end_piece(self, piece: SegmentText, reading: Reading) -> None:
        if not self._announced:
            self._announce(piece, reading)
        self._release()
        self._announced = False
        self._owes_pause |= piece.ends_sentence and self._position > 0

    def flush(self) -> None:
        self._send(self._writer.flush())
        if self._writer.format.compressed:
            # The encoder has padded its last block with silence, which later times must count.
            self._position = round(self.samples * self._rate / self._writer.format.sample_rate)
        self._emit(Flushed())

    def finish(self) -> None:
        self._send(self._writer.finish())

    def _announce(self, piece: SegmentText, reading: Reading) -> None:
        self._announced = True
        self._emit(Segment(piece.text, reading.spoken, self._position / self._rate))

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
        while self._chunk and len(samples) >= (missing := self.missing):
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
