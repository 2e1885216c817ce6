"""Real worker processes, which the tests freeze and kill."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from legato.errors import GenerationError
from legato.text.phonemizer import pool as pools
from legato.text.phonemizer.pool import Limits, Pool

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

HELLO = {"voice": "en-us", "words": ["hello"], "each_alone": False}
ANSWER = {"phonemes": list("həlˈoʊ"), "alone": []}
# It has no main guard, so a worker that ran it again would print twice.
SCRIPT = """
import sys
from legato.text.phonemizer.client import transcribe
print("".join(transcribe("espeak", "en-us", ["hello"], each_alone=False).phonemes), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def start():
    """Gives a pool that has answered once, and the process that will answer next."""
    started, others = [], set(psutil.Process().children())

    def start(answer_seconds=60):
        started.append(pool := Pool("espeak", Limits(2, answer_seconds, start_seconds=60)))
        assert pool.ask(HELLO) == ANSWER
        workers = set(psutil.Process().children()) - others
        return pool, min(workers, key=psutil.Process.create_time)

    yield start
    for pool in started:
        pool.close()


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_stuck_worker_holds_up_nobody_and_its_death_fails_one_caller(start):
    pool, worker = start()
    worker.suspend()
    with ThreadPoolExecutor(6) as threads:
        calls = [threads.submit(pool.ask, HELLO) for _ in range(6)]
        wait_until(lambda: sum(call.done() for call in calls) == 5)
        (stuck,) = [call for call in calls if not call.done()]
        worker.kill()
    with pytest.raises(GenerationError, match=r"phonemiser failed: its process ended \(Killed"):
        stuck.result()
    assert [call.result() for call in calls if call is not stuck] == [ANSWER] * 5
    assert pool.ask(HELLO) == ANSWER


def test_a_worker_that_misses_its_deadline_is_ended(start):
    pool, worker = start(answer_seconds=1)
    worker.suspend()
    with pytest.raises(GenerationError, match="took over 1 s"):
        pool.ask(HELLO)
    assert not worker.is_running()
    assert pool.ask(HELLO) == ANSWER


def test_an_idle_worker_outlasts_a_drain_and_its_death_fails_nobody(start):
    pool, worker = start()
    worker.send_signal(signal.SIGINT)
    worker.send_signal(signal.SIGTERM)
    assert pool.ask(HELLO) == ANSWER
    assert not has_ended(worker)
    worker.kill()
    wait_until(lambda: not worker.is_running())
    assert pool.ask(HELLO) == ANSWER


def test_a_refused_request_leaves_a_light_worker_at_work(start):
    pool, worker = start()
    with pytest.raises(GenerationError, match="voice"):
        pool.ask(HELLO | {"voice": "no-such-language"})
    assert pool.ask(HELLO) == ANSWER
    assert not has_ended(worker)
    # NumPy alone would take it past this.
    assert worker.memory_info().rss < 32 << 20


def test_a_worker_that_has_grown_is_replaced_and_fails_nobody(start, monkeypatch, caplog):
    monkeypatch.setattr(pools, "_MOST_GROWTH", 0.5)
    pool, worker = start()
    wait_until(lambda: pool.ask(HELLO) == ANSWER and not worker.is_running())
    assert pool.ask(HELLO) == ANSWER
    assert not caplog.records


def test_workers_outlive_a_lack_of_file_descriptors(start, monkeypatch):
    refused = []

    def refuse(process):
        refused.append(process.pid)
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(pools, "_WATCH_SECONDS", 0.01)
    with monkeypatch.context() as shortage:
        shortage.setattr(psutil.Process, "memory_info", refuse)
        pool, worker = start()
        wait_until(lambda: refused.count(worker.pid) > 2)
    time.sleep(0.1)  # for its keeper to see its size, which it must not take for growth
    assert pool.ask(HELLO) == ANSWER
    assert not has_ended(worker)


def test_a_worker_that_cannot_start_says_why():
    with pytest.raises(GenerationError, match=r"could not start.*no phonemiser called klingon"):
        Pool("klingon", Limits(2, 60, 60)).ask(HELLO)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a frozen worker cannot end itself")
def test_no_worker_outlives_a_killed_script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONUTF8": "1"},
    ) as script:
        assert script.stdout.readline().decode() == "həlˈoʊ\n"
        workers = psutil.Process(script.pid).children()
        # Frozen, it cannot notice that its input has ended.
        min(workers, key=psutil.Process.create_time).suspend()
        script.kill()
        assert script.stdout.read() == b""
    wait_until(lambda: all(map(has_ended, workers)))
