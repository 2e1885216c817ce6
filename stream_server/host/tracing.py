"""OpenTelemetry spans. They are made once an utterance has ended, so its audio waits for none."""

import time
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from ...session.frontend.summary import Summary


class Tracer:
    """A thread sends its spans from a bounded queue, and sends the last when the process exits."""

    def __init__(self, exporter: str) -> None:
        installed = entry_points(group="opentelemetry_traces_exporter")
        if exporter not in installed.names:
            raise LookupError(f"OpenTelemetry's exporter {exporter!r} is not installed")
        # OTEL_SERVICE_NAME wins over this name.
        resource = Resource.create({SERVICE_NAME: "legato"}).merge(OTELResourceDetector().detect())
        provider = TracerProvider(resource=resource)
        provider.add_span_processor(BatchSpanProcessor(installed[exporter].load()()))
        self._tracer = provider.get_tracer("legato")

    def record(
        self, summary: Summary, fields: Mapping[str, Any], headers: Mapping[str, str]
    ) -> str:
        """Continue the trace that the headers name, or begin one. Return its id."""
        offset = time.time() - time.perf_counter()

        def stamp(moment: float) -> int:
            return round((moment + offset) * 1e9)

        whole = self._tracer.start_span(
            "utterance",
            propagate.extract(headers, Context()),
            trace.SpanKind.SERVER,
            {f"legato.{name}": value for name, value in fields.items() if value is not None},
            start_time=stamp(summary.whole.began),
        )
        if summary.first_audio_at is not None:
            whole.add_event("first_audio", timestamp=stamp(summary.first_audio_at))
        if summary.error:
            whole.set_status(trace.StatusCode.ERROR, summary.error)
        within = trace.set_span_in_context(whole)
        for stage, (began, seconds) in summary.stages.items():
            span = self._tracer.start_span(stage, within, start_time=stamp(began))
            span.end(stamp(began + seconds))
        whole.end(stamp(summary.whole.began + summary.whole.seconds))
        return trace.format_trace_id(whole.get_span_context().trace_id)
