"""What one utterance adds to the statistics, and to its own ``Done``."""

import time

from ..events import Audio, Done
from ..messages import Decoded
from .stats import STAGES, Stats


class Account:
    def __init__(self, stats: Stats, sample_rate: int) -> None:
        # How long it waited to be admitted, which its caller feels as any other wait.
        self.waited = 0.0
        self._stats = stats
        self._rate = sample_rate
        self._seconds = dict.fromkeys((*STAGES, "first_audio"), 0.0)
        self._truncated = False

    def note_decoded(self, decoded: Decoded) -> None:
        if decoded.late:
            self._stats.add("underruns")
        if ending := decoded.ending:
            self._truncated |= ending.truncated
            self._seconds["queue"] = self._seconds["queue"] or self.waited + ending.queue
            self._seconds["generate"] += ending.generate
            self._seconds["decode"] += ending.decode
            for stage, seconds in ending.stages.items():
                self._seconds[stage] = self._seconds.get(stage, 0.0) + seconds

    def note_audio(self, audio: Audio, first_text_at: float | None) -> None:
        self._stats.add("audio_seconds", audio.samples / self._rate)
        if audio.samples and first_text_at and not self._seconds["first_audio"]:
            self._seconds["first_audio"] = self.waited + time.monotonic() - first_text_at
            self._stats.observe("first_audio", self._seconds["first_audio"])

    def done(self, samples: int, text_seconds: float) -> Done:
        self._seconds["frontend"] = text_seconds
        for stage in STAGES if samples else ():
            self._stats.observe(stage, self._seconds[stage])
        self._stats.add("truncated", self._truncated)
        timings = {stage: round(seconds * 1000, 3) for stage, seconds in self._seconds.items()}
        return Done(samples, self._truncated, timings)
