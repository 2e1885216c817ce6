"""What one utterance adds to the statistics, and tells of itself when it ends."""

import time

from ..events import Audio, Done
from ..messages import Decoded
from ..voices.names import OWNER
from .settings import Settings
from .stats import Stats
from .summary import Span, Summary
from .usage import STAGES


class Account:
    """Counts are added as they grow, so a long utterance shows before it ends."""

    def __init__(self, stats: Stats, settings: Settings, team: str | None) -> None:
        self._stats = stats
        self._settings = settings
        self._team = team
        self._series = stats.usage.of(settings.model.name, team)
        self._asked_at = time.perf_counter()
        # How long it waited to be admitted, which its caller feels as any other wait.
        self._waited: float | None = None
        self._seconds = dict.fromkeys((*STAGES, "first_audio"), 0.0)
        # When each stage first began.
        self._began: dict[str, float] = {}
        self._characters = self._samples = self._underruns = 0
        self._first_audio_at: float | None = None
        self._truncated = False

    def note_admitted(self) -> None:
        self._waited = self._seconds["queue"] = time.perf_counter() - self._asked_at
        self._series.add("opened")

    def note_text(self, text: str) -> None:
        if not self._characters:
            self._began["frontend"] = time.perf_counter()
        self._characters += len(text)
        self._series.add("characters", len(text))

    def note_decoded(self, decoded: Decoded) -> None:
        if decoded.late:
            self._underruns += 1
            self._series.add("underruns")
        if ending := decoded.ending:
            self._truncated |= ending.truncated
            if "queue" not in self._began:
                self._seconds["queue"] += ending.queue
                self._began["queue"] = ending.generating_at - ending.queue
                self._began |= {"generate": ending.generating_at, "decode": ending.decoding_at}
            self._seconds["generate"] += ending.generate
            self._seconds["decode"] += ending.decode
            for stage, seconds in ending.stages.items():
                self._seconds[stage] = self._seconds.get(stage, 0.0) + seconds

    def note_audio(self, audio: Audio) -> None:
        self._samples += audio.samples
        self._series.add("audio_seconds", audio.samples / self._settings.format.sample_rate)
        if audio.samples and self._characters and self._first_audio_at is None:
            self._first_audio_at = time.perf_counter()
            since_text = self._first_audio_at - self._began["frontend"]
            self._seconds["first_audio"] = (self._waited or 0.0) + since_text
            self._series.observe("first_audio", self._seconds["first_audio"])

    def close(self, outcome: str, error: str | None = None, text_seconds: float = 0.0) -> None:
        """``outcome`` is one of ``OUTCOMES``, and ``error`` a code."""
        now = time.perf_counter()
        if self._waited is None:
            self._waited = self._seconds["queue"] = now - self._asked_at
        self._seconds["frontend"] = text_seconds
        self._series.add(outcome)
        if outcome == "completed":
            self._series.add("truncated", self._truncated)
            for stage in STAGES if self._samples else ():
                self._series.observe(stage, self._seconds[stage])
        if report := self._stats.report:
            report(self._summary(outcome, error, self._waited, now))

    def done(self, samples: int, seed: int) -> Done:
        """Once it is closed."""
        return Done(samples, self._truncated, self._timings, seed)

    @property
    def _timings(self) -> dict[str, float]:
        return {stage: round(seconds * 1000, 3) for stage, seconds in self._seconds.items()}

    def _summary(self, outcome: str, error: str | None, waited: float, now: float) -> Summary:
        seconds = self._seconds | {"queue": self._seconds["queue"] - waited}
        stages = {stage: Span(began, seconds[stage]) for stage, began in self._began.items()}
        return Summary(
            team=self._team or OWNER,
            model=self._settings.model.name,
            voice=self._settings.voice,
            outcome=outcome,
            error=error,
            characters=self._characters,
            audio_seconds=round(self._samples / self._settings.format.sample_rate, 3),
            underruns=self._underruns,
            truncated=self._truncated,
            timings=self._timings,
            whole=Span(self._asked_at, now - self._asked_at),
            stages={"admission": Span(self._asked_at, waited), **stages},
            first_audio_at=self._first_audio_at,
        )
