"""``legato bench --duration``: callers who listen in real time, are refused and try again."""

import asyncio
import json
import multiprocessing
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scripted import Script, scripted
from serving import running
from tone import ToneModel, tone_service

from legato.errors import LegatoError
from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import PacedText, Target
from legato.stream_server.bench.load import Load, LoadRun
from legato.stream_server.bench.summary import summarize
from legato.stream_server.bench.trace import Trace
from legato.stream_server.cli import main

pytestmark = pytest.mark.real_time


@pytest.fixture(scope="module")
def audience():
    with Audience(2) as audience:
        yield audience


def call(audience, script, **load):
    with scripted(script) as url:
        return asyncio.run(audience.measure(Target(url), Load(**{"ramp": 0} | load)))


def test_a_caller_asks_again_only_when_the_reply_has_been_played(audience):
    script = Script(chunks=2, chunk_seconds=0.1)
    run = call(audience, script, texts=["One.", "Two."], duration=1.2)
    assert script.texts[:2] == ["One.", "Two."]
    assert all(b.start - a.start >= 0.299 for a, b in pairwise(run.traces))  # with the buffer
    assert (len(run.served), len(script.options)) == (len(script.texts), 1)


@pytest.mark.parametrize("reconnect", [False, True])
def test_a_refused_caller_waits_and_tries_again(audience, reconnect):
    script = Script(refuses=lambda number: number < 2, chunk_seconds=5)
    run = call(audience, script, duration=1.5, retry=0.1, reconnect=reconnect)
    assert [trace.refused for trace in run.traces] == [True, True, False]
    assert all(b.start - a.start >= 0.099 for a, b in pairwise(run.traces))
    assert len(script.options) == (3 if reconnect else 1)
    found = summarize(run)
    assert (found["served"], found["refusals"], found["errors"]) == (1, 2, 2)


def test_the_processes_share_the_callers_and_the_ramp_is_not_counted(audience):
    script = Script(chunk_seconds=5)
    found = summarize(run := call(audience, script, concurrency=5, ramp=0.3, duration=0.2))
    assert (len(script.texts), found["requests"], found["concurrency"]) == (5, 0, 5)
    assert len(run.cores) == 2
    assert found["bench_cores"] > 0


def test_a_stall_across_the_end_is_a_gap_and_then_the_caller_hangs_up(audience):
    run = call(audience, Script(chunks=50, chunk_seconds=0.01, stall=1), duration=0.8)
    assert summarize(run)["requests_with_underruns"] == 1
    assert len(run.served[0].arrivals) <= 3


def test_audio_and_gaps_count_when_they_happen():
    early_gap = Trace(0, [1, 5, 11], [1, 8, 2])
    late_gap = Trace(8, [1, 4], [1, 4])
    cut_short = Trace(18, [1, 2.5], [4, 8])
    load = Load(duration=10, buffer=0)
    found = summarize(
        LoadRun(load, [cut_short], counted=(10, 20), carried_over=[early_gap, late_gap])
    )
    assert (found["audio_seconds"], found["throughput"]) == (10, 1)
    assert (found["served"], found["underruns"], found["underrun_ms"]["p50"]) == (1, 1, 2000)


def test_a_player_ends_later_by_each_stall_and_its_new_buffer():
    assert Trace(0, [1, 5], [1, 2]).played_at(0.5) == 7.5


def test_a_head_start_is_one_token():
    async def tokens():
        return [token async for token in PacedText("Hi. It is me.", 0, 1, head_start=7).tokens()]

    assert asyncio.run(tokens()) == ["Hi. It ", "is", " me."]


def test_a_process_that_dies_is_an_error():
    others = set(multiprocessing.active_children())
    with Audience() as audience, pytest.raises(LegatoError, match="died"):
        (process,) = set(multiprocessing.active_children()) - others
        process.kill()
        call(audience, Script(), duration=30)


def test_a_clone_is_spoken_in_and_then_deleted(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "clip.wav", np.random.default_rng(0).normal(0, 0.1, 48000), 24000)
    voices, connect = [], Target.connect
    monkeypatch.setattr(Target, "connect", lambda t: voices.append(t.options) or connect(t))
    with (
        tone_service(ToneModel(clones=True), voices_dir=tmp_path / "voices") as service,
        running(service) as url,
    ):
        flags = ["bench", url, "--clone", str(tmp_path / "clip.wav"), "--transcript", "Hush."]
        spoken = CliRunner().invoke(main, [*flags, "--duration=0.3", "--ramp=0", "--json"])
        failed = CliRunner().invoke(main, [*flags, "--option", "speed=99"])
    assert json.loads(spoken.stdout)["served"] == 1
    assert voices[0]["voice"].startswith("bench-")
    assert (failed.exit_code, "speed" in failed.stderr) == (1, True)
    assert not list((tmp_path / "voices").glob("*.safetensors"))
