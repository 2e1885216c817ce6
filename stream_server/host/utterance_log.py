"""One log line for each utterance, and its spans too if tracing is on."""

import logging
import os
from typing import TYPE_CHECKING

from ...session.frontend.summary import Summary
from ..request_context import current_request

if TYPE_CHECKING:
    from .tracing import Tracer

log = logging.getLogger(__name__)


class UtteranceLog:
    """Call it in the context of the utterance's request."""

    def __init__(self) -> None:
        self._tracer = _tracer()

    def __call__(self, summary: Summary) -> None:
        fields = {
            "team": summary.team,
            "model": summary.model,
            "voice": summary.voice,
            "outcome": summary.outcome,
            "error": summary.error,
            "characters": summary.characters,
            "audio_seconds": summary.audio_seconds,
            "underruns": summary.underruns,
            "truncated": summary.truncated or None,
            **{f"{stage}_ms": round(spent, 1) for stage, spent in summary.timings.items()},
            "duration_ms": round(1000 * summary.whole.seconds, 1),
        }
        if summary.first_audio_at is None:
            del fields["first_audio_ms"]
        if self._tracer:
            request = current_request()
            attributes = {**fields, "request_id": request.id}
            fields["trace_id"] = self._tracer.record(summary, attributes, request.headers)
        log.info("utterance", extra={"fields": fields})


def _tracer() -> "Tracer | None":
    """The variables may be meant for a whole cluster, so they never keep a server from starting."""
    if (exporter := _chosen_exporter()) is None:
        return None
    try:
        from .tracing import Tracer

        return Tracer(exporter)
    except ImportError:
        log.warning("tracing is off: it needs Legato's extra, as in pip install '.[tracing]'")
    except (LookupError, ValueError) as error:
        log.warning("tracing is off: %s", error)
    return None


def _chosen_exporter() -> str | None:
    """The name of its entry point, by OpenTelemetry's own variables."""

    def of_otlp(name: str) -> str | None:
        given = os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}")
        return given or os.getenv(f"OTEL_EXPORTER_OTLP_{name}")

    name = os.getenv("OTEL_TRACES_EXPORTER") or ("otlp" if of_otlp("ENDPOINT") else "none")
    if name == "none" or os.getenv("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if name == "otlp":
        return "otlp_proto_grpc" if of_otlp("PROTOCOL") == "grpc" else "otlp_proto_http"
    return name
