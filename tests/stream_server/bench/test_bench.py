"""``legato bench`` against a server with known delays.

A busy machine only ever adds time, so lower bounds are tight and upper bounds rest on the quickest
of several tries, or on a wrong answer being far away.
"""

import asyncio
import json
import subprocess
import sys
import time
from importlib.metadata import version
from operator import itemgetter

import pytest
from click.testing import CliRunner
from scripted import Script, closed_port, scripted
from serving import running
from tone import tone_service

from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load, measure
from legato.stream_server.cli import main
from legato.stream_server.config import ServerConfig

pytestmark = pytest.mark.real_time


def bench(url, flags, *more):
    return CliRunner().invoke(main, ["bench", url, *flags.split(), *more], catch_exceptions=False)


def report(script, flags, *more):
    with scripted(script) as url:
        result = bench(url, f"--json {flags}", *more)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def run(script, api="legato", **load):
    with scripted(script) as url:
        return asyncio.run(measure(Target(url, api), Load(**{"warmup": 0, "cancels": 0} | load)))


@pytest.mark.parametrize("api", ["legato", "openai"])
def test_known_delays_are_reported(api):
    script = Script(first_delay=0.3, gap=0.1, chunks=3, chunk_seconds=2, silence=0.5)
    found = report(script, f"--api {api} --requests 3 --concurrency 3 --warmup 0 --cancels 0")
    assert 299 <= found["first_audio_ms"]["p50"] < 3000
    assert found["first_audible_ms"]["p50"] == pytest.approx(
        found["first_audio_ms"]["p50"] + 500, abs=100
    )
    assert 1 < found["realtime_factor"] <= 6 / 0.499
    assert found["audio_seconds"] == 18
    assert (found["requests"], found["underruns"], found["errors"]) == (3, 0, 0)
    assert script.most_active == 3


def test_the_quickest_request_shows_the_planted_delays_and_little_more():
    script = Script(first_delay=0.15, gap=0.1, chunks=2, cancel_delay=0.2)
    found = run(script, requests=4, cancels=3)
    assert 0.149 <= min(trace.arrivals[0] for trace in found.traces) < 0.24
    assert 0.249 <= min(trace.arrivals[1] for trace in found.traces) < 0.39
    assert 0.199 <= min(trace.cancel for trace in found.cancels) < 0.34


def test_a_planted_stall_is_one_underrun_and_the_warm_up_is_not_counted():
    script = Script(chunk_seconds=0.2, stall=1.5, stalls=lambda number, _: number == 3)
    found = report(script, "--requests 3 --warmup 2 --cancels 1 --buffer-ms 600")
    assert (found["underruns"], found["requests_with_underruns"]) == (1, 1)
    assert found["underrun_ms"]["p50"] > 250  # 1.5 s, less the buffer and two chunks
    assert found["gap_ms"]["p50"] < 1000 < found["gap_ms"]["p99"]
    assert found["server_ms"]["decode"] == {"p50": 7, "p95": 7, "p99": 7}
    assert (found["requests"], len(script.texts)) == (3, 6)


def test_an_open_loop_does_not_wait_for_answers():
    script = Script(first_delay=1)
    found = report(script, "--rate 200 --requests 6 --warmup 0 --cancels 0")
    assert script.most_active > 1
    assert (found["requests"], found["rate"], found["concurrency"]) == (6, 200, None)


def test_an_open_loop_counts_the_time_by_which_a_request_was_late(monkeypatch):
    connect = Target.connect

    def slow_connect(target):
        time.sleep(0.8)  # 0.3 s more than an open loop allows for connecting
        return connect(target)

    monkeypatch.setattr(Target, "connect", slow_connect)
    assert run(Script(), rate=1, requests=1).traces[0].arrivals[0] >= 0.3


@pytest.mark.parametrize("api", ["legato", "openai"])
def test_paced_text_arrives_whole_and_is_timed_from_its_first_token(api):
    script = Script()
    found = run(script, api, texts=["One two  three four."], tokens_per_second=10, requests=1)
    assert script.texts == ["One two  three four."]
    assert found.traces[0].arrivals[0] >= 0.299


def test_a_sweep_finds_the_most_callers_and_plots_them(tmp_path):
    script = Script(first_delay=0.25, fails=lambda _, active: active > 3)
    flags = "--sweep --requests 1 --warmup 0 --cancels 0 --buffer-ms 5000 --plot"
    found = report(script, flags, str(tmp_path / "plot.svg"))
    assert (found["most_callers"], found["concurrency"], found["errors"]) == (3, 3, 0)
    assert [level["concurrency"] for level in found["sweep"]] == [1, 2, 3, 4]
    assert "underrun or error" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        (Script(chunk_seconds=0.01, stall=0.4), ""),
        (Script(first_delay=0.05), "--buffer-ms 5000 --max-first-audio-ms 10"),
    ],
)
def test_a_sweep_stops_at_an_underrun_or_at_late_audio(script, flags):
    found = report(script, f"--sweep --requests 1 --warmup 0 --cancels 0 {flags}")
    assert (found["most_callers"], len(found["sweep"])) == (0, 1)


def test_failures_are_counted_and_the_run_goes_on(tmp_path):
    with scripted(Script(fails=lambda number, _: number == 2)) as url:
        result = bench(url, "--requests 4 --plot", str(tmp_path / "plot.png"))
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert {"4 requests, 1 caller", "Errors 1", "1 × planted failure"} <= set(lines)
    assert "Replies 3 served, 0 refused" in lines
    assert "Server: queue 1.5 ms 1.5 ms 1.5 ms" in lines
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_server_that_never_speaks_fails_the_bench():
    with scripted(Script(first_delay=60)) as url:
        result = bench(url, "--requests 1 --cancels 0 --timeout 0.1 --json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["first_audio_ms"]["p50"] is None
    assert "no audio for 0.1 s" in result.stderr


def test_an_unanswered_cancel_is_named_and_spoils_no_other_figure(monkeypatch):
    monkeypatch.setattr("legato.stream_server.bench.load._CANCEL_PATIENCE", 0.05)
    summary = report(Script(gap=0.02, cancel_delay=1), "--requests 1 --warmup 0 --cancels 1")
    assert summary["cancel_error_messages"] == {"a cancel had no answer for 0.05 s": 1}
    assert summary["errors"] == 0


def test_options_reach_the_server():
    script = Script()
    flags = "--requests 1 --warmup 0 --voice amy --option speed=1.5 --option model=m --text Hi"
    report(script, flags)
    assert script.options[-1] == {"voice": "amy", "speed": "1.5", "model": "m"}
    report(script, f"{flags} --api openai")
    fixed = {"input": "Hi", "response_format": "pcm"}
    assert script.options[-1] == {"voice": "amy", "speed": 1.5, "model": "m"} | fixed


_BRIEF = "--requests 2 --warmup 0 --cancels 0"


def test_servers_are_compared_in_turn_each_through_its_own_api(tmp_path, monkeypatch):
    monkeypatch.setenv("LEGATO_API_KEY", "ours")
    other = Script(first_delay=0.1, has_socket=False)
    plot = tmp_path / "plot.svg"
    with (
        tone_service() as service,
        running(service, ServerConfig(api_key="ours")) as ours,
        scripted(other) as theirs,
    ):
        more = f"{theirs}?voice=amy&model=m&speed=1.5", "--text", "Hi.", "--plot", str(plot)
        result = bench(ours, f"{_BRIEF} --json --option speed=2", *more)
    first, second = json.loads(result.stdout)["servers"]
    named = itemgetter("address", "api", "version", "model", "voice", "text", "served")
    assert named(first) == (ours, "legato", version("legato"), "tone", "tone", ["Hi."], 2)
    assert named(second) == (theirs, "openai", None, "m", "amy", ["Hi."], 2)
    assert (first["options"]["speed"], other.options[-1]["speed"]) == (2, 1.5)
    assert other.keys == [None, None]
    assert "ours" not in result.stdout
    slower = second["first_audio_ms"]["p50"] / first["first_audio_ms"]["p50"]
    assert second["ratios"]["first_audio_ms_p50"] == pytest.approx(slower, rel=1e-3)
    assert (first["ratios"]["throughput"], second["ratios"]["cancel_ms_p50"]) == (1, None)
    assert all(url in plot.read_text() for url in (ours, theirs))


def test_a_comparison_shows_the_others_when_one_server_fails(tmp_path):
    broken, keyed = Script(fails=lambda *_: True), Script(has_socket=False)
    with scripted(Script()) as one, scripted(broken) as two, scripted(keyed) as three:
        more = two, f"{three}?api_key=theirs", "--plot", str(tmp_path / "plot.svg")
        result = bench(one, f"{_BRIEF} --sweep --concurrency 1 --buffer-ms 5000", *more)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {"Most callers 1 0 (0) 1 (1)", "Served 2 0 2"} <= set(lines)
    assert "Server 2: 2 × planted failure" in lines
    assert keyed.keys == ["Bearer theirs"] * 2
    assert "theirs" not in result.output + (tmp_path / "plot.svg").read_text()
    assert result.stderr == f"Error: every request to {two} failed: planted failure\n"


def test_a_wrong_url_is_found_before_any_server_is_measured():
    with scripted(script := Script()) as url, closed_port() as nowhere:
        result = bench(url, _BRIEF, nowhere)
    assert result.stderr.startswith(f"Error: cannot reach {nowhere} (")
    assert script.texts == []


def test_a_wav_header_is_not_first_audio_and_gives_the_rate():
    trace = run(Script(first_delay=0.2, wav_rate=48000), "openai", requests=1).traces[0]
    assert trace.arrivals[0] >= 0.199
    assert trace.audio_seconds == pytest.approx(0.5)


def test_a_refusal_is_given_in_the_servers_words():
    with scripted(Script()) as url:
        result = bench(url, "--api openai --voice nobody")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == f"Error: {url} answered HTTP 400: no such voice\n"


@pytest.mark.parametrize("api", ["legato", "openai"])
def test_an_unreachable_server_gives_one_line(api):
    with closed_port() as url:
        result = bench(url, f"--json --api {api}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(f"Error: cannot reach {url} (")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "flags",
    [
        *("--rate nan", "--rate 1 --sweep", "--option seed", "--plot out.txt", "--concurrency 0"),
        *("--duration inf", "--duration 1 --requests 5", "--reconnect", "--transcript Hi"),
    ],
)
def test_bad_flags_are_named(flags):
    with closed_port() as url:
        result = bench(url, flags)
    assert result.exit_code == 2
    assert flags.split()[0] in result.stderr


def test_the_bench_and_the_client_leave_torch_alone():
    code = "import sys, legato.stream_server.cli.bench; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
