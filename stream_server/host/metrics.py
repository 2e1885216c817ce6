"""Prometheus metrics. Whichever front end is asked answers for the whole server."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product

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
from ...session.frontend.usage import EDGES, MOST_SERIES, STAGES, Labels, Series
from ...session.voices.names import OWNER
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
    "characters": "Text that admitted utterances were sent.",
}
_LABELS = ("model", "key")


class Metrics(Collector):
    """Everything that ``/metrics`` shows."""

    def __init__(self, front_end: FrontEnd, tally: Tally) -> None:
        # Added to every sample, to tell apart replicas that share an address.
        self.labels: dict[str, str] = {}
        self._front_end = front_end
        self._tally = tally
        self._process = ProcessCollector(pid=lambda: str(tally.engine_pid), registry=None)

    def collect(self) -> Iterator[Metric]:
        own = *self._of_load(), *self._of_usage(), *self._of_requests()
        for family in (*own, *self._process.collect()):
            family.samples = [s._replace(labels=s.labels | self.labels) for s in family.samples]
            yield family

    def _of_load(self) -> Iterator[Metric]:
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
        capacity = GaugeMetricFamily(
            "legato_capacity_streams", "Listeners that a model alone could have.", labels=["model"]
        )
        measured = {each.name: self._front_end.capacity(each) for each in self._front_end.models}
        for model, streams in measured.items():
            if streams is not None:
                capacity.add_metric([model], streams)
        yield capacity

    def _of_usage(self) -> Iterator[Metric]:
        usage = self._usage()
        for name, meaning in _COUNTS.items():
            counter = CounterMetricFamily(f"legato_{name}", meaning, labels=_LABELS)
            for labels, series in usage.items():
                counter.add_metric(labels, series[name.removeprefix("streams_")])
            yield counter

        first_audio = HistogramMetricFamily(
            "legato_first_audio_seconds",
            "From an utterance's text to its first audio.",
            labels=_LABELS,
        )
        by_model: dict[str, Series] = defaultdict(Series)
        for labels, series in usage.items():
            _fill(first_audio, labels, series, "first_audio")
            by_model[labels.model].cells += series.cells
        yield first_audio

        # By team too, these would be three quarters of all the samples.
        stages = HistogramMetricFamily(
            "legato_stage_seconds", "An utterance's time in each stage.", labels=["model", "stage"]
        )
        for (model, series), stage in product(by_model.items(), STAGES):
            _fill(stages, (model, stage), series, stage)
        yield stages

    def _usage(self) -> dict[Labels, Series]:
        """With zeros for what is on offer, since ``increase`` misses a series' first value."""
        lineup = self._front_end.lineup
        offered = product((model.name for model in lineup.models), (OWNER, *lineup.teams))
        zeros = {Labels(*pair): Series() for pair in islice(offered, MOST_SERIES)}
        return zeros | self._front_end.stats.usage.totals()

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


def _fill(family: HistogramMetricFamily, labels: Sequence[str], series: Series, name: str) -> None:
    counts, seconds = series.histogram(name)
    family.add_metric(labels, list(zip(_BOUNDS, counts, strict=True)), seconds)
