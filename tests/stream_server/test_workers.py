"""One server in several processes behaves as one, and a fault in one of them stays small."""

import json
import os
import re
import signal
import socket
import ssl
from base64 import b64encode
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest
import trustme
from calls import (
    LONG_TEXT,
    audio_of,
    first_audio,
    narrow_socket,
    next_error,
    open_socket,
    scrape,
    speech_request,
)
from peers import hear, say, wait_for
from processes import LEGATO, TONE_LEGATO, launched
from recordings import hum, wav
from serving import running
from tone import tone_service
from websockets.exceptions import ConnectionClosedError

from legato.stream_server.host.supervisor import default_workers

TEXT = "Hello there, my friend. It costs $5."
OPEN_TEXT = "A first sentence. With no"


@contextmanager
def with_workers(*flags, command=TONE_LEGATO, count="2"):
    """Yield a server and its two workers. Leaving checks that no process of it is left."""
    with launched(*command, "serve", "--workers", count, "--log-format", "json", *flags) as server:
        root = psutil.Process(server.process.pid)
        family = root.children(recursive=True)
        yield server, lambda: [p for p in root.children() if "spawn_main" in str(p.cmdline())]
    wait_for(lambda: not any(map(is_running, family)))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def through(worker, workers):
    """New connections go to that worker, since the others are stopped meanwhile."""
    others = [other for other in workers() if other != worker]
    for other in others:
        other.suspend()
    try:
        wait_for(lambda: all(other.status() == psutil.STATUS_STOPPED for other in others))
        yield
    finally:
        for other in others:
            other.resume()


def speaking_on_each(stack, url, workers, text=OPEN_TEXT, **settings):
    """A socket on each worker, each with an utterance that stays open."""
    callers = []
    for worker in workers():
        with through(worker, workers):
            callers.append(stack.enter_context(open_socket(url, **settings)))
        callers[-1].send(type="text", text=text)
        first_audio(callers[-1])
    return callers


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("voices"))
    flags = "--max-streams", "2", "--max-connections", "4", "--alias", "nova=tone-2"
    flags += "--model", "tuned"
    with with_workers(*flags, "--voices-dir", folder, "--wyoming-port", "0") as (server, workers):
        yield server, workers


@pytest.fixture
def quiet(shared):
    server, workers = shared
    wait_for(lambda: not scrape(server.url)["legato_connections"])
    return server.url, workers


def test_the_bytes_are_those_of_one_process(quiet):
    url, workers = quiet
    path = "/v1/stream?seed=3&sample_rate=16000"
    with tone_service() as service, running(service) as alone:
        expected = audio_of(alone, TEXT, path)
    for worker in workers():
        with through(worker, workers):
            assert audio_of(url, TEXT, path) == expected


def test_a_teams_voices_tokens_and_limit_hold_on_every_worker(tmp_path):
    (config := tmp_path / "legato.toml").write_text(
        'keys.red = { key = "red-key", max_streams = 2 }\nkeys.blue.key = "blue-key"'
    )
    flags = "--config", str(config), "--voices-dir", str(tmp_path), "--model", "tuned"
    with with_workers(*flags) as (server, workers), ExitStack() as stack:
        url, red = server.url, {"x-api-key": "red-key"}
        form = {"data": {"name": "secret"}, "files": {"clip": ("a.wav", wav(hum()))}}
        httpx.post(f"{url}/v1/voices", headers=red, timeout=60, **form).raise_for_status()
        token = httpx.post(f"{url}/v1/tokens", headers=red).json()["token"]
        first, second = workers()
        with through(first, workers):
            once = httpx.post(f"{url}/v1/single-use-token/tts_websocket", headers=red).json()
        for worker, status in ((second, 200), (first, 401), (second, 401)):
            with through(worker, workers):
                reply = httpx.get(f"{url}/v1/voices/secret", headers={"x-api-key": once["token"]})
            assert reply.status_code == status
        path = f"/v1/stream?voice=secret&api_key={token}"
        speaking_on_each(stack, url, workers, path=path)
        with open_socket(url, path) as third:
            say(third, "Too many.")
            assert "limit of 2 streams" in next_error(third)["message"]
        with open_socket(url, "/v1/stream?voice=secret&api_key=blue-key") as other:
            assert next_error(other)["code"] == "unknown_voice"


def test_limits_and_metrics_count_the_callers_of_all_workers(quiet):
    url, workers = quiet
    before = scrape(url)
    with ExitStack() as stack:
        speaking_on_each(stack, url, workers)
        for worker in workers():
            with through(worker, workers):
                third = stack.enter_context(open_socket(url))
            say(third, "One too many.")
            assert "limit of 2 streams" in next_error(third)["message"]
        for worker in workers():
            with through(worker, workers):
                refusal = httpx.post(f"{url}/v1/audio/speech", json=speech_request("Hi."))
                assert "limit of 4 connections" in refusal.text
        for worker in workers():
            with through(worker, workers):
                now = scrape(url)
            assert (now["legato_streams_active"], now["legato_connections"]) == (2, 4)
            for name in (
                "legato_streams_opened_total",
                "legato_streams_refused_total",
                "legato_first_audio_seconds_count",
            ):
                assert now[name] - before.get(name, 0) == 2
            errors = "legato_request_errors_total:overloaded"  # on sockets, and of requests
            assert now[errors] - before.get(errors, 0) == 4


def test_a_voice_that_one_worker_adds_or_deletes_is_so_on_the_other(quiet):
    url, workers = quiet
    one, other = workers()
    with through(one, workers):
        added = httpx.post(f"{url}/v1/voices", data={"name": "Ada"}, files={"clip": wav(hum())})
        assert added.status_code == 201
        again = httpx.post(f"{url}/v1/voices", data={"name": "Ada"}, files={"clip": wav(hum())})
        assert (again.status_code, again.json()["code"]) == (400, "bad_option")
    with through(other, workers):
        assert audio_of(url, TEXT, "/v1/stream?voice=ada&seed=1") != audio_of(url, TEXT)
    with through(one, workers):
        assert httpx.delete(f"{url}/v1/voices/ada").status_code == 204
    with through(other, workers), open_socket(url, "/v1/stream?voice=ada") as native:
        assert next_error(native)["code"] == "unknown_voice"


def test_every_worker_knows_the_aliases_and_takes_an_inline_clip(quiet):
    url, workers = quiet
    clip = f"data:audio/wav;base64,{b64encode(wav(hum())).decode()}"
    heard = set()
    for worker in workers():
        with through(worker, workers):
            with open_socket(url, "/v1/stream?voice=nova") as native:
                assert native.receive()["voice"] == "tone-2"
            body = {**speech_request(TEXT), "seed": 1, "ref_audio": clip}
            heard.add(httpx.post(f"{url}/v1/audio/speech", json=body).raise_for_status().content)
    assert len(heard) == 1 and audio_of(url, TEXT) not in heard


def test_weights_that_were_set_on_one_worker_hold_on_the_other(quiet):
    url, workers = quiet
    one, other = workers()
    with through(one, workers):
        httpx.post(f"{url}/v1/voices", data={"name": "Bea"}, files={"clip": wav(hum())})
        httpx.get(f"{url}/set_gpt_weights?weights_path=tuned-e15.ckpt").raise_for_status()
    with through(other, workers):
        fields = {"text": TEXT, "text_lang": "auto", "prompt_lang": "en", "media_type": "raw"}
        heard = httpx.post(f"{url}/tts", json={**fields, "ref_audio_path": "bea.wav", "seed": 1})
    path = "/v1/stream?voice=bea&seed=1"
    assert heard.content == audio_of(url, TEXT, f"{path}&model=tuned") != audio_of(url, TEXT, path)


def test_a_caller_gets_its_share_from_a_socket_on_another_worker(quiet):
    url, workers = quiet
    with ExitStack() as stack:
        with through(workers()[0], workers):
            greedy = stack.enter_context(open_socket(url, "/tts/websocket"))
        with through(workers()[1], workers):
            modest = stack.enter_context(open_socket(url))
        for context in "ab":
            greedy.send(context_id=context, transcript="Open", **{"continue": True})
        wait_for(lambda: scrape(url)["legato_streams_active"] == 2)
        say(modest, TEXT)
        assert hear(modest).audio
        wait_for(lambda: scrape(url)["legato_streams_paused"] == 1)


def test_the_comparison_and_wyoming_are_served_by_workers(shared, quiet):
    url, workers = quiet
    compared = httpx.post(f"{url}/v1/compare", json={"text": TEXT}, timeout=60).json()
    assert compared["exact"]["peak_error"] == 0 < compared["usual"]["peak_error"]
    (port,) = re.findall(r"Wyoming is on port (\d+)", shared[0].log)
    for worker in workers():
        with through(worker, workers), socket.create_connection(("127.0.0.1", int(port))) as tcp:
            tcp.sendall(b'{"type": "describe"}\n')
            assert json.loads(tcp.makefile("rb").readline())["type"] == "info"


def test_a_worker_that_dies_loses_its_own_callers_and_is_replaced(shared, quiet):
    url, workers = quiet
    with ExitStack() as stack:
        doomed, spared = workers()
        lost, kept = speaking_on_each(stack, url, workers)
        doomed.kill()
        with pytest.raises(ConnectionClosedError):
            lost.until_type("done")
        wait_for(lambda: scrape(url)["legato_streams_active"] == 1)
        kept.send(type="end")
        assert hear(kept).audio
    wait_for(lambda: len(set(workers()) - {doomed}) == 2)
    (replacement,) = set(workers()) - {spared}
    with through(replacement, workers):
        assert audio_of(url, TEXT)
    assert "a worker has died" in shared[0].log


def test_piper_speaks_over_tls_from_workers_without_torch_and_sigkill_orphans_nothing(
    piper_url, tmp_path
):
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    chain = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    chain.write_to_path(pem := tmp_path / "server.pem")
    flags = "--tls-cert", str(pem), "--max-streams", "4", "--device", "cpu"
    with with_workers(*flags, command=LEGATO) as (server, workers), ExitStack() as stack:
        assert audio_of(server.url, TEXT, ssl=tls) == audio_of(piper_url, TEXT)
        callers = speaking_on_each(stack, server.url, workers, ssl=tls)
        engine = psutil.Process(server.process.pid)
        # This process has torch, which shows that it would be seen.
        processes = psutil.Process(), engine, *workers()
        loaded = [any("libtorch" in m.path for m in p.memory_maps()) for p in processes]
        assert loaded == [True, False, False, False]
        engine.kill()
        assert all("engine has stopped" in next_error(each)["message"] for each in callers)


@pytest.mark.parametrize("count", ["0", "2"])
def test_an_engine_that_fails_tells_every_caller_and_the_server_exits_with_an_error(count):
    with with_workers(count=count) as (server, _), ExitStack() as stack:
        bystander, culprit = (stack.enter_context(open_socket(server.url)) for _ in range(2))
        bystander.send(type="text", text=OPEN_TEXT)
        first_audio(bystander)
        say(culprit, "This is fatal.")
        for caller in (bystander, culprit):
            assert "engine has stopped" in next_error(caller)["message"]
        assert server.process.wait(60) == 1
        assert "Error: the engine has stopped" in server.log


def test_a_signal_to_the_whole_group_drains_and_a_second_one_ends_the_drain():
    text, path = LONG_TEXT[:2000], "/v1/stream?seed=1"
    with with_workers("--max-streams", "4", "--grace-seconds", "200") as (server, workers):
        url = server.url
        whole = audio_of(url, text)
        with ExitStack() as stack:
            endless = speaking_on_each(stack, url, workers)
            slow = {"sock": narrow_socket(url), "max_queue": 1}
            playing = stack.enter_context(open_socket(url, path, **slow))
            say(playing, text)
            start = first_audio(playing)
            for pid in (server.process.pid, *(worker.pid for worker in workers())):
                os.kill(pid, signal.SIGINT)
            wait_for(lambda: server.log.count('"draining"') == 2)
            assert httpx.get(f"{url}/health").status_code == 503
            assert start + hear(playing).audio == whole

            server.process.send_signal(signal.SIGINT)
            assert all("shut down" in next_error(each)["message"] for each in endless)
            assert server.process.wait(60) == 0
        lines = [json.loads(line) for line in server.log.splitlines()]
        assert sum(line["message"] == "request" for line in lines) == 4
        assert not [line for line in lines if line["level"] == "error"]


@pytest.mark.parametrize(
    ("device", "cores", "workers"),
    [("cpu", 2, 0), ("cpu", 8, 0), ("cpu", 32, 2), ("cuda", 1, 1), ("cuda", 8, 4), ("cuda", 96, 8)],
)
def test_the_default_follows_the_device_and_the_cores(device, cores, workers):
    assert default_workers(device, cores) == workers
