"""One segment on its way from a prompt to samples."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...codecs.decoder import Decoder, Frames, Samples, Stream
from ...codecs.effects import apply_effects
from ...models.base import Generation
from ...models.description import Description
from ..messages import Recorded, SegmentEnd


@dataclass(slots=True, eq=False)
class OpenSegment:
    """Each has a decoder stream of its own, since a segment is a true start and a true end.

    Frames are only counted as they come. They reach the stream when it is decoded, because on an
    accelerator hundreds of generations give a frame each step and few are decoded.
    """

    generation: Generation
    decoder: Decoder[Any]
    stream: Stream
    # The frames so far, if they are wanted back.
    kept: list[Frames] | None
    queue_time: float
    generate_time: float = 0.0
    decode_time: float = 0.0
    stage_times: dict[str, float] = field(default_factory=dict)
    generated: bool = False
    decoded: int = 0
    _generating_at: float = field(default_factory=time.perf_counter)
    _decoding_at: float = 0.0
    _frames: int = 0
    _unfed: list[Frames] = field(default_factory=list)

    @property
    def ready(self) -> int:
        """Samples that are final and not yet decoded."""
        decoder, frames = self.decoder, self._frames
        return (frames * decoder.hop if self.generated else decoder.final(frames)) - self.decoded

    @property
    def owed(self) -> int:
        """For a decoder that needs a whole segment, the samples' worth of work still to do."""
        return self.ready if self._unfed else self.stream.owed

    @property
    def drained(self) -> bool:
        return self.generated and not self.ready

    def collect(self) -> None:
        """Take over the generation's new frames."""
        generation = self.generation
        for frames in generation.frames:
            self._frames += frames.shape[0]
        self._unfed += generation.frames
        generation.frames.clear()
        if generation.finished:
            self.generated = True
            generation.close()

    def feed(self) -> None:
        """Bring the stream up to date, for its next chunk."""
        self._decoding_at = self._decoding_at or time.perf_counter()
        if self._unfed:
            frames = np.concatenate(self._unfed) if len(self._unfed) > 1 else self._unfed[0]
            self._unfed.clear()
            self.stream.feed(frames)
            if self.kept is not None:
                self.kept.append(frames)
        if self.generated:
            self.stream.end()

    def take(self, decoded: Samples) -> Samples:
        """Count the next samples, and return what is to be heard of them."""
        self.decoded += len(decoded)
        samples = apply_effects(self.generation.effects, decoded, last=self.drained)
        if len(samples) < len(decoded) and not self.generated and self._was_cut:
            self.generation.wind_up()
        return samples

    @property
    def _was_cut(self) -> bool:
        return any(effect.has_cut for effect in self.generation.effects)

    def ending(self, model: Description) -> SegmentEnd:
        kept, primer = self.kept, self.generation.primer
        recorded = Recorded(np.concatenate(kept), primer) if kept else None
        stages = dict.fromkeys(model.stages, 0.0) | self.stage_times
        if model.decoder_stage:
            stages[model.decoder_stage] = self.decode_time
        times = self.queue_time, self.generate_time, self.decode_time
        truncated = self.generation.truncated or self._was_cut
        began = self._generating_at, self._decoding_at
        return SegmentEnd(truncated, *times, recorded, stages, *began)
