"""How an utterance went, for logs and traces. It holds none of the text."""

from collections.abc import Mapping
from typing import NamedTuple


class Span(NamedTuple):
    # By ``time.perf_counter``, which all of a server's processes share.
    began: float
    seconds: float


class Summary(NamedTuple):
    team: str
    # Those that it opened with. Markup may have brought in others.
    model: str
    voice: str
    outcome: str
    # The code of the error that ended it.
    error: str | None
    characters: int
    audio_seconds: float
    underruns: int
    truncated: bool
    # As in ``Done``: milliseconds by stage.
    timings: Mapping[str, float]
    whole: Span
    # For each stage that it reached, when that first began and the time that it took in all.
    stages: Mapping[str, Span]
    first_audio_at: float | None
