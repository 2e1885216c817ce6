"""Prometheus metrics. Whichever front end is asked answers for the whole server."""

from collections.abc import Iterator

from prometheus_client import ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ...session.frontend.front_end import FrontEnd
from ...session.frontend.stats import EDGES, STAGES
from ..tally import Tally

_BOUNDS = [*map(floatToGoString, EDGES), "+Inf"]
_COUNTS = {
    "streams_opened": "Utterances admitted.",
    "streams_completed": "Utterances spoken to their end.",
    "streams_refused": "Utterances refused because the server was full or draining.",
    "streams_cancelled": "Utterances ended by a cancel or a disconnect.",
    "streams_failed": "Utterances ended by a fault.",
    "streams_truncated": "Utterances in which a frame cap ended a segment.",
    "underruns": "Chunks too late for a listener with no buffer.",
    "audio_seconds": "Audio made.",
}


class Metrics(Collector):
    """Everything that ``/metrics`` shows."""

    def __init__(self, front_end: FrontEnd, tally: Tally) -> None:
        # Added to every sample, to tell apart replicas that share an address.
        self.labels: dict[str, str] = {}
        self._front_end = front_end
        self._tally = tally
        self._process = ProcessCollector(pid=lambda: str(tally.engine_pid), registry=None)

    def collect(self) -> Iterator[Metric]:
        for family in (*self._of_speech(), *self._of_requests(), *self._process.collect()):
            family.samples = [s._replace(labels=s.labels | self.labels) for s in family.samples]
            yield family

    def _of_speech(self) -> Iterator[Metric]:
        stats, utilization = self._front_end.stats, self._front_end.utilization
        yield GaugeMetricFamily("legato_streams_active", "Open utterances.", stats.total("active"))
        yield GaugeMetricFamily(
            "legato_streams_paused", "Utterances that gave way to others.", stats.total("paused")
        )
        yield GaugeMetricFamily(
            "legato_queued_characters", "Text that waits to be spoken.", stats.total("text")
        )
        yield GaugeMetricFamily(
            "legato_utilization", "How full the server is; 1 or more if it refuses.", utilization
        )
        for name, meaning in _COUNTS.items():
            count = stats.total(name.removeprefix("streams_"))
            yield CounterMetricFamily(f"legato_{name}", meaning, count)

        first_audio = HistogramMetricFamily(
            "legato_first_audio_seconds", "From an utterance's text to its first audio."
        )
        stages = HistogramMetricFamily(
            "legato_stage_seconds", "An utterance's time in each stage.", labels=["stage"]
        )
        self._fill(first_audio, "first_audio", [])
        for stage in STAGES:
            self._fill(stages, stage, [stage])
        yield from (first_audio, stages)

    def _fill(self, family: HistogramMetricFamily, name: str, labels: list[str]) -> None:
        counts, seconds = self._front_end.stats.histogram(name)
        family.add_metric(labels, list(zip(_BOUNDS, counts, strict=True)), seconds)

    def _of_requests(self) -> Iterator[Metric]:
        connections = self._tally.total("connections")
        yield GaugeMetricFamily(
            "legato_connections", "Open websockets and running requests.", connections
        )
        errors = CounterMetricFamily(
            "legato_request_errors",
            "Errors sent to callers, as a status or as a message, by their code.",
            labels=["code"],
        )
        for code, count in self._tally.counts("error ").items():
            errors.add_metric([code], count)
        yield errors
