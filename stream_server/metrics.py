"""Prometheus metrics. Each app has a registry of its own."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from ..session.service import Service


class Metrics:
    def __init__(self, service: Service) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.connections = Gauge(
            "legato_connections", "Open websockets and running requests.", registry=registry
        )
        self.refusals = Counter(
            "legato_requests_refused",
            "Requests and handshakes answered with an error, by its code.",
            ["code"],
            registry=registry,
        )
        active = Gauge("legato_streams_active", "Open utterances.", registry=registry)
        active.set_function(lambda: service.active)
