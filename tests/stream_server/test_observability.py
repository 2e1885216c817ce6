"""What an operator sees of one server's life, with workers, teams and a reload."""

import json
import logging
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import psutil
import pytest
import tone_files
from calls import LONG_TEXT, first_audio, next_error, open_socket, samples_of, speech_request
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from peers import hear, say, wait_for
from processes import TONE_LEGATO, launched
from tone import SAMPLE_RATE
from tone_files import write_tone

from legato.stream_server.host.logs import Formatter
from legato.stream_server.host.utterance_log import UtteranceLog

TEXT = "Private words. And some more."
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CONFIG = """
model = {models}
api_key = "owners-key"
[keys.red]
key = "reds-key"
max_streams = 1
[keys.{other}]
key = "others-key"
"""


class Collector(BaseHTTPRequestHandler):
    """Takes what the SDK's own exporter sends."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.batches += ExportTraceServiceRequest.FromString(body).resource_spans
        self.send_response(200)
        self.end_headers()


@pytest.fixture(scope="module")
def collector():
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        server.batches = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def headers(key, name=None, **more):
    return {"authorization": f"Bearer {key}-key", "x-request-id": name or key, **more}


def speak(url, model, key, name, **more):
    request = speech_request(TEXT) | {"model": model}
    return httpx.post(
        f"{url}/v1/audio/speech", json=request, headers=headers(key, name, **more), timeout=60
    )


@pytest.fixture(scope="module")
def day(tmp_path_factory, collector):
    folder = tmp_path_factory.mktemp("day")
    for name in "abc":
        write_tone(folder, name)
    (config := folder / "legato.toml").write_text(
        CONFIG.format(models=["a.tone", "b.tone"], other="blue")
    )
    flags = "--config", str(config), "--workers", "2", "--log-format", "json"
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
    with launched(sys.executable, tone_files.__file__, "serve", *flags, **endpoint) as server:
        url = server.url
        audio = [speak(url, "a", "others", "blue").content for _ in range(4)]
        speak(url, "b", "owners", "unsampled", traceparent=f"00-{'1' * 32}-{PARENT}-00")
        traced = headers("reds", "traced", traceparent=f"00-{TRACE}-{PARENT}-01")
        with open_socket(url, "/v1/stream?voice=b", additional_headers=traced) as call:
            say(call, TEXT)
            done = call.until_type("done")[-1]
        garbled = headers("reds", "failed", traceparent="nonsense")
        with open_socket(url, additional_headers=garbled) as call:
            say(call, "Private explode.")
            next_error(call)
        with open_socket(url, additional_headers=headers("reds", "left"), close_timeout=0) as call:
            say(call, LONG_TEXT)
            first_audio(call)
            assert speak(url, "a", "reds", "refused").is_error
        wait_for(lambda: "cancelled" in server.log)

        # The second reload gives c the number that a had.
        for models in (["b.tone"], ["b.tone", "c.tone"]):
            config.write_text(CONFIG.format(models=models, other="green"))
            httpx.post(f"{url}/v1/reload", headers=headers("owners"), timeout=60).raise_for_status()
            wait_for(lambda: '"freed"' in server.log)
        speak(url, "c", "others", "green")
        samples = samples_of(url, headers=headers("owners"))
        server.process.terminate()
        assert server.process.wait(60) == 0
        log = server.log
    lines = [json.loads(line) for line in log.splitlines()]
    return SimpleNamespace(
        audio=audio,
        done=done,
        samples=samples,
        log=log,
        models=[line for line in lines if line["message"] == "serving"],
        utterances=[line for line in lines if line["message"] == "utterance"],
        spans=[span for batch in collector.batches for span in batch.scope_spans[0].spans],
    )


def usage(day, name):
    return {(s.labels["model"], s.labels["key"]): s.value for s in day.samples if s.name == name}


def line_of(day, request_id):
    (line,) = (line for line in day.utterances if line["request_id"] == request_id)
    return line


def test_usage_is_counted_by_model_and_team_and_outlasts_both(day):
    assert usage(day, "legato_characters_total") == {
        ("a", "blue"): 4 * len(TEXT),
        ("a", "red"): len("Private explode.") + len(LONG_TEXT),
        ("b", "owner"): len(TEXT),
        ("b", "red"): len(TEXT),
        ("b", "green"): 0,
        ("c", "owner"): 0,
        ("c", "red"): 0,
        ("c", "green"): len(TEXT),
    }
    heard = sum(map(len, day.audio)) / 2 / 24_000
    assert usage(day, "legato_audio_seconds_total")["a", "blue"] == pytest.approx(heard, rel=0.01)
    assert usage(day, "legato_first_audio_seconds_count")["a", "blue"] == 4
    for outcome in ("failed", "cancelled", "refused"):
        counts = usage(day, f"legato_streams_{outcome}_total")
        assert (counts["a", "red"], sum(counts.values())) == (1, 1)


def test_each_utterance_logs_one_line_without_its_text(day):
    assert [(u["request_id"], u["team"], u["model"], u["outcome"]) for u in day.utterances] == [
        *[("blue", "blue", "a", "completed")] * 4,
        ("unsampled", "owner", "b", "completed"),
        ("traced", "red", "b", "completed"),
        ("failed", "red", "a", "failed"),
        ("refused", "red", "a", "refused"),
        ("left", "red", "a", "cancelled"),
        ("green", "green", "c", "completed"),
    ]
    line = line_of(day, "traced")
    assert (line["voice"], line["characters"], line["trace_id"]) == ("b", len(TEXT), TRACE)
    assert line["audio_seconds"] == pytest.approx(day.done["samples"] / SAMPLE_RATE, abs=0.001)
    for stage in ("queue", "frontend", "generate", "decode", "first_audio"):
        assert line[f"{stage}_ms"] == round(day.done["timings"][stage], 1)
    assert line_of(day, "failed")["error"] == "generation_failed"
    for secret in ("private", "onward", "-key"):
        assert secret not in (day.log + str(day.spans)).lower()


def test_each_model_is_logged_with_its_device_back_end_and_capacity(day):
    assert [line["model"] for line in day.models] == ["a", "b", "c"]
    for line in day.models:
        assert line["device"] == "cpu"
        assert line["backend"]
        assert line["capacity"] >= 1


def test_spans_continue_the_callers_trace(day, collector):
    spans = {span.name: span for span in day.spans if span.trace_id.hex() == TRACE}
    whole = spans.pop("utterance")
    assert whole.parent_span_id.hex() == PARENT
    assert {a.key: a.value.string_value for a in whole.attributes}["legato.team"] == "red"
    assert [event.name for event in whole.events] == ["first_audio"]

    in_order = sorted(spans.values(), key=lambda span: span.start_time_unix_nano)
    assert [s.name for s in in_order] == ["admission", "frontend", "queue", "generate", "decode"]
    for span in in_order:
        assert span.parent_span_id == whole.span_id
        assert whole.start_time_unix_nano <= span.start_time_unix_nano
        assert span.end_time_unix_nano <= whole.end_time_unix_nano
    spent = {s.name: (s.end_time_unix_nano - s.start_time_unix_nano) / 1e6 for s in in_order}
    spent["queue"] += spent.pop("admission")
    assert spent == pytest.approx({name: day.done["timings"][name] for name in spent}, abs=0.01)

    resource = collector.batches[0].resource
    assert {a.key: a.value.string_value for a in resource.attributes}["service.name"] == "legato"


def test_a_bad_traceparent_begins_a_trace_and_an_unsampled_one_is_not_sent(day):
    sent = {span.trace_id.hex(): span for span in day.spans if span.name == "utterance"}
    assert sent.keys() == {line["trace_id"] for line in day.utterances} - {"1" * 32}
    failed = sent[line_of(day, "failed")["trace_id"]]
    assert (failed.parent_span_id, failed.status.message) == (b"", "generation_failed")


def test_what_is_off_is_not_imported():
    flags = "--wyoming-port", "0", "--no-zeroconf"
    with launched(*TONE_LEGATO, "serve", *flags, PYTHONPROFILEIMPORTTIME="1") as server:
        with open_socket(server.url, additional_headers={"traceparent": "x"}) as call:
            say(call, TEXT)
            assert hear(call).audio
        assert not psutil.Process(server.process.pid).net_connections("udp")
        assert "uvicorn" in server.log
        assert "opentelemetry" not in server.log


@pytest.mark.parametrize(
    ("missing", "exporter", "warning"),
    [
        ("legato.stream_server.host.tracing", "otlp", "'.[tracing]'"),
        ("", "zipkn", "'zipkn' is not"),
    ],
)
def test_tracing_that_cannot_start_is_a_warning(monkeypatch, caplog, missing, exporter, warning):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", exporter)
    UtteranceLog()
    assert warning in caplog.text


def test_a_name_cannot_forge_a_field_or_a_line():
    record = logging.makeLogRecord({"levelname": "INFO", "fields": {"voice": "a team=b\nc"}})
    assert Formatter("text").format(record).endswith(r' voice="a team=b\nc"')
