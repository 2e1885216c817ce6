import json
import re
import signal
import socket
import ssl
import subprocess
import sys

import click
import httpx
import pytest
import trustme
from calls import (
    LONG_TEXT,
    audio_of,
    first_audio,
    narrow_socket,
    next_error,
    open_socket,
    speech_request,
)
from peers import hear, say, wait_for
from processes import LEGATO, TONE_LEGATO, environment, launched

from legato.stream_server.cli import cluster, serve
from legato.stream_server.cli.server_flags import server_config


def test_sigterm_lets_playing_streams_finish():
    text, path = LONG_TEXT[:2000], "/v1/stream?seed=1"
    with launched(*TONE_LEGATO, "serve", "--max-streams", "4", "--grace-seconds", "200") as server:
        url = server.url
        whole = audio_of(url, text)
        slow = {"sock": narrow_socket(url), "max_queue": 1}
        with open_socket(url, path, **slow) as playing, open_socket(url) as idle:
            say(playing, text)
            start = first_audio(playing)
            server.process.send_signal(signal.SIGTERM)

            wait_for(lambda: httpx.get(f"{url}/health").status_code == 503)
            assert idle.until_closed()[1] == 1012
            with open_socket(url) as late:
                assert next_error(late)["code"] == "overloaded"
            assert start + hear(playing).audio == whole

            assert server.process.wait(60) == 0
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def log_of_a_day(tmp_path_factory):
    """One server's whole life, configured by variables alone, over TLS and Wyoming."""
    pem = tmp_path_factory.mktemp("tls") / "server.pem"
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with launched(
        *TONE_LEGATO,
        "serve",
        LEGATO_API_KEY="right-key\n",
        LEGATO_TLS_CERT=str(pem),
        LEGATO_WYOMING_PORT="0",
        LEGATO_MAX_STREAMS="4",
        LEGATO_GRACE_SECONDS="0.2",
        LEGATO_LOG_FORMAT="json",
        LEGATO_LOG_LEVEL="debug",
    ) as server:
        url, path = server.url, "/v1/stream?api_key=right-key"
        assert url.startswith("https://")
        assert audio_of(url, "Private words.", path, ssl=tls)
        with open_socket(url, "/v1/stream?api_key=wrong-key", ssl=tls) as websocket:
            assert websocket.receive()["code"] == "unauthorized"
        headers = {"authorization": "Bearer right-key", "x-request-id": "traced"}
        with httpx.Client(base_url=url, verify=tls, headers=headers, timeout=60) as http:
            assert http.post("/v1/audio/speech", json=speech_request("Private explode.")).is_error
            assert http.get("/private?private").is_error
            with pytest.raises(httpx.RemoteProtocolError):
                http.post("/v1/audio/speech", json=speech_request(f"{LONG_TEXT[:1024]} Explode."))

        port = re.search(r"Wyoming is on port (\d+); it has no key", server.log)[1]
        with socket.create_connection(("127.0.0.1", int(port))) as wyoming:
            wyoming.sendall(b'{"type": "describe"}\n')
            assert json.loads(wyoming.makefile("rb").readline())["type"] == "info"

        with open_socket(url, path, ssl=tls) as unfinished:
            unfinished.send(type="text", text="Private words. With no")
            first_audio(unfinished)
            server.process.send_signal(signal.SIGTERM)
            assert "shut down" in next_error(unfinished)["message"]
        assert server.process.wait(60) == 0
        return server.log


def test_logs_hold_no_keys_queries_or_text(log_of_a_day):
    for secret in ("right-key", "wrong-key", "api_key", "private", "onward"):
        assert secret not in log_of_a_day.lower()


def test_logs_are_structured(log_of_a_day):
    lines = [json.loads(line) for line in log_of_a_day.splitlines()]
    requests = [line for line in lines if line["message"] == "request"]
    assert all(line["request_id"] for line in requests)
    traced = [(r.get("route"), r["status"]) for r in requests if r["request_id"] == "traced"]
    assert traced == [("/v1/audio/speech", 500), (None, 404), ("/v1/audio/speech", 200)]
    assert [line["streams_cut"] for line in lines if line["message"] == "stopping"] == [1]


ENDLESS_DOWNLOAD = """
import concurrent.futures, threading
from legato.session.service import Service
from legato.stream_server.cli import main

def download():
    print("downloading", flush=True)
    threading.Event().wait()

Service.load = lambda _: concurrent.futures.ThreadPoolExecutor().submit(download).result()
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_does_not_wait_for_a_download(number):
    command = [sys.executable, "-c", ENDLESS_DOWNLOAD, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
        try:
            assert process.stdout.readline() == b"downloading\n"
            process.send_signal(number)
            assert process.wait(60) == 0
        finally:
            process.kill()


def run_light(*arguments):
    """Run the command, checking that it gets by without torch and prints no traceback."""
    command = [sys.executable, "-X", "importtime", *LEGATO[1:], *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=60)
    assert not re.search(r"\| +torch$", result.stderr, re.MULTILINE)
    assert re.search(r"\| +click$", result.stderr, re.MULTILINE)
    result.stderr = re.sub(r"import time:.*\n", "", result.stderr)
    assert "Traceback" not in result.stderr
    return result


def test_help_lists_the_commands():
    words = run_light("--help").stdout.split()
    assert {"serve", "say", "bench", "voices", "check", "cluster"} <= set(words)


@pytest.mark.parametrize("flag", ["--port", "--wyoming-port"])
def test_a_taken_port_is_reported_before_anything_loads(flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = run_light("serve", *(f"{k}={v}" for k, v in {"--port": 0, flag: port}.items()))
    assert result.returncode == 1
    assert re.fullmatch(rf"Error: cannot listen on 127.0.0.1:{port}: .* in use.*\n", result.stderr)


def test_a_bad_certificate_is_reported_before_anything_loads():
    result = run_light("serve", "--port", "0", "--tls-cert", __file__)
    assert result.returncode == 1
    assert re.fullmatch(r"Error: .*PEM certificate.*\n", result.stderr)


@pytest.mark.parametrize("command", [serve.command, cluster.command])
def test_every_flag_is_a_variable(command):
    for option in command.params:
        assert option.envvar == "LEGATO_" + option.opts[0][2:].replace("-", "_").upper()


def test_lists_and_limits_come_from_variables(monkeypatch):
    monkeypatch.setenv("LEGATO_MODEL", "first, /my voices/second.onnx")
    monkeypatch.setenv("LEGATO_ALLOW_ORIGIN", "https://Example.com:443/,http://localhost:3000")
    monkeypatch.setenv("LEGATO_MAX_BODY_BYTES", "5")
    flags = serve.command.make_context("serve", ["--max-contexts", "7"]).params
    config = server_config(flags)
    assert flags["models"] == ("first", "/my voices/second.onnx")
    assert config.allowed_origins == ("https://example.com", "http://localhost:3000")
    assert (config.host, config.limits.body_bytes, config.limits.contexts) == ("127.0.0.1", 5, 7)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--model", ""),
        ("--alias", "nova"),
        ("--alias", "=tone"),
        ("--api-key", ""),
        ("--api-key", "clé"),
        ("--allow-origin", "example.com"),
        ("--allow-origin", "https://*.example.com"),
        ("--idle-seconds", "nan"),
        ("--grace-seconds", "inf"),
        ("--max-streams", "0"),
        ("--threads", "100000"),
        ("--port", "65536"),
    ],
)
def test_absurd_values_are_refused(flag, value):
    with pytest.raises(click.BadParameter) as refusal:
        serve.command.make_context("serve", [flag, value])
    assert flag in refusal.value.format_message()
