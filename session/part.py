"""One segment on its way from text to samples."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..codecs.decoder import Decoder, Stream
from ..models.base import Generation
from .text.reading import Reading
from .text.segmenter import SegmentText


@dataclass(frozen=True, slots=True)
class Recording:
    """The frames behind one segment's audio, for whoever wants to decode them another way."""

    frames: Tensor
    speaker: int
    generation: Generation


@dataclass(frozen=True, slots=True)
class Unspoken:
    """A piece with nothing to say. Its text is still reported, in its turn."""

    piece: SegmentText
    reading: Reading


@dataclass(slots=True, eq=False)
class Part:
    """Each has a decoder stream of its own, since a segment is a true start and a true end.

    Frames are only counted as they come. They reach the stream when it is read, because on an
    accelerator hundreds of takes give a frame each step and few are read.
    """

    piece: SegmentText
    reading: Reading
    generation: Generation
    decoder: Decoder
    stream: Stream
    begun_at: float
    kept: list[Tensor] | None
    frames: int = field(default=0, init=False)
    generated: bool = field(default=False, init=False)
    decoded: int = field(default=0, init=False)
    _unfed: list[Tensor] = field(default_factory=list, init=False)

    @property
    def ready(self) -> int:
        """Samples that are final and not yet decoded."""
        withheld = 0 if self.generated else self.decoder.reach.before
        return max(self.frames * self.decoder.hop - withheld - self.decoded, 0)

    @property
    def drained(self) -> bool:
        return self.generated and not self.ready

    @property
    def has_news(self) -> bool:
        generation = self.generation
        return bool(generation.frames or generation.finished or generation.error)

    def collect(self) -> int:
        """Take over the take's new frames, and count them."""
        generation, new = self.generation, 0
        for frames in generation.frames:
            new += frames.shape[0]
        self.frames += new
        self._unfed += generation.frames
        generation.frames.clear()
        if generation.finished:
            self.generated = True
            generation.close()
        return new

    def feed(self) -> Stream:
        """Bring the stream up to date, for a read."""
        if self._unfed:
            frames = torch.cat(self._unfed) if len(self._unfed) > 1 else self._unfed[0]
            self._unfed.clear()
            self.stream.feed(frames)
            if self.kept is not None:
                self.kept.append(frames)
        if self.generated:
            self.stream.end()
        return self.stream

    def recording(self, speaker: int) -> Recording | None:
        return Recording(torch.cat(self.kept), speaker, self.generation) if self.kept else None
