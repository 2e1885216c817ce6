"""Prometheus metrics. Each app has a registry of its own."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...session.service import Service

_SECONDS = (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_OUTCOMES = {
    "opened": "Utterances admitted.",
    "completed": "Utterances spoken to their end.",
    "refused": "Utterances refused because the server was full or draining.",
    "cancelled": "Utterances ended by a cancel or a disconnect.",
    "failed": "Utterances ended by a fault.",
    "truncated": "Utterances in which a frame cap ended a segment.",
}


class Metrics(Collector):
    """Everything that ``/metrics`` shows."""

    def __init__(self, service: Service) -> None:
        # Added to every sample, to tell apart replicas that share an address.
        self.labels: dict[str, str] = {}
        self._service = service
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.connections = Gauge(
            "legato_connections", "Open websockets and running requests.", registry=registry
        )
        self.errors = Counter(
            "legato_request_errors",
            "Requests and handshakes that ended in an error, by its code.",
            ["code"],
            registry=registry,
        )
        self._first_audio = Histogram(
            "legato_first_audio_seconds",
            "From an utterance's text to its first audio.",
            buckets=_SECONDS,
            registry=registry,
        )
        self._stages = Histogram(
            "legato_stage_seconds",
            "An utterance's time in each stage.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        service.stats.observers.append(self._observe)

    def collect(self) -> Iterator[Metric]:
        for family in (*self._of_service(), *self._registry.collect()):
            family.samples = [s._replace(labels=s.labels | self.labels) for s in family.samples]
            yield family

    def _of_service(self) -> Iterator[Metric]:
        service, stats = self._service, self._service.stats
        yield GaugeMetricFamily("legato_streams_active", "Open utterances.", service.active)
        yield GaugeMetricFamily(
            "legato_utilization", "Measured load; 1 is all that is admitted.", service.utilization
        )
        for outcome, meaning in _OUTCOMES.items():
            yield CounterMetricFamily(f"legato_streams_{outcome}", meaning, getattr(stats, outcome))
        yield CounterMetricFamily(
            "legato_underruns", "Chunks too late for a listener with no buffer.", stats.underruns
        )
        yield CounterMetricFamily("legato_audio_seconds", "Audio made.", stats.audio_seconds)

    def _observe(self, stage: str, seconds: float) -> None:
        if stage == "first_audio":
            self._first_audio.observe(seconds)
        else:
            self._stages.labels(stage).observe(seconds)
