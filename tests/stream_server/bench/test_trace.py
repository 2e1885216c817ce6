"""The bench's arithmetic, on a clock that the test sets."""

import io

import numpy as np
import pytest
import soundfile

from legato.stream_server.bench import trace as trace_module
from legato.stream_server.bench.load import Load, LoadRun
from legato.stream_server.bench.summary import summarize
from legato.stream_server.bench.trace import Trace, Underrun
from legato.stream_server.client.remote import Ready

SUBTYPES = {"pcm_s16le": "PCM_16", "pcm_f32le": "FLOAT", "mulaw": "ULAW", "alaw": "ALAW"}


def test_a_listener_runs_dry_only_when_a_chunk_is_later_than_its_audio_lasts():
    trace = Trace(0, arrivals=[1.0, 2.25, 5.0, 6.25], durations=[1.0] * 4)
    assert trace.underruns(0.5) == [Underrun(at=3.5, late=1.5)]
    assert trace.underruns(0) == [Underrun(2.0, 0.25), Underrun(3.25, 1.75), Underrun(6.0, 0.25)]
    assert trace.underruns(2.25) == []


@pytest.mark.parametrize("encoding", SUBTYPES)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_first_audible_sample_waits_for_the_silence_before_it(monkeypatch, encoding, sign):
    samples = np.full(16000, 0.008 * sign)
    samples[12000:] = 0.012 * sign
    file = io.BytesIO()
    soundfile.write(file, samples, 8000, SUBTYPES[encoding], "LITTLE", "RAW")
    data = file.getvalue()
    monkeypatch.setattr(trace_module, "perf_counter", iter([10.25, 10.3]).__next__)
    trace = Trace(start=10)
    for chunk in (data[: len(data) // 2], data[len(data) // 2 :]):
        trace.add(chunk, Ready("voice", 8000, encoding))
    assert trace.durations == [1, 1]
    assert trace.first_audible == pytest.approx(0.25 + 1.5)


def test_percentiles_show_the_bad_tail_and_leave_failures_out():
    served = [Trace(0, [n / 1000], [1.0]) for n in range(1, 102)]
    summary = summarize(LoadRun(Load(), [*served, Trace(0, [9.0], [1.0], error="lost")]))
    assert summary["first_audio_ms"] == {"p50": 51, "p95": 96, "p99": 100}
    assert summary["realtime_factors"] == {"p50": 19.608, "p95": 10.417, "p99": 10}
    assert summary["throughput"] == 1000
    assert (summary["requests"], summary["errors"]) == (102, 1)
    assert summary["error_messages"] == {"lost": 1}
